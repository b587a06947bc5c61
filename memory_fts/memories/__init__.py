"""Writing and looking up single memories, their votes, sources and projects."""
