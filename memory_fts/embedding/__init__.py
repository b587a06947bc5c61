"""The optional sentence-embedding model. The only importer of the `semantic` extra."""
