"""Links between memories on the same matter, found once when the later one is written."""
