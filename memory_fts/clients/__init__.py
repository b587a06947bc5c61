"""Agent clients: their configuration, and their hooks."""
