"""Manages the SQLite file: its connections, locks and formats, and the SQL in `sql/`."""
