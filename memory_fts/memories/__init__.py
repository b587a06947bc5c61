"""Validates, writes and looks up single memories, with their votes and sources."""
