"""The SQLite file: connections, locks, formats and the SQL in `sql/`."""
