"""Carries memories between stores, through exports and sync folders."""
