"""The embedding model, the stored vectors, and their cosines to a query."""
