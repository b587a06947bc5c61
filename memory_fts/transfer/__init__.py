"""Moving memories in and out: import, export, merge and sync."""
