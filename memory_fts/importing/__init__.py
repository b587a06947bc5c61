"""Imports records, notes files and conversations into the store. Start at `pipeline`."""
