"""Joining another store's copies of memories with ours."""
