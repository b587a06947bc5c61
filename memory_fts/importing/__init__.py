"""Reading files into the store."""
