"""Text processing that needs no store: words, languages and dates."""
