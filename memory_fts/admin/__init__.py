"""Maintains the store as a whole: backups, checks, erasure, statistics and tokens."""
