"""One reader for each format. Each is `read(source)`, and gives an entry for every record."""
