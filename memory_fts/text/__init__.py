"""Words, languages and dates, apart from any store."""
