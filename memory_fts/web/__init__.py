"""The owner's page: a thin layer on MemoryStore, served on loopback."""
