"""Markdown notes: splitting them into memories, and following their edits."""
