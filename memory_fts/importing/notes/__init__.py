"""Splits Markdown notes files into passages, and keeps those up to date as the files change."""
