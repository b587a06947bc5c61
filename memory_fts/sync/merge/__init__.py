"""Merges another store's copies of memories with this store's."""
