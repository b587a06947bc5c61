"""Looking after the store as a whole."""
