"""Checking, writing and looking up single memories, with their votes and sources."""
