"""Carrying memories between stores: exports and sync folders."""
