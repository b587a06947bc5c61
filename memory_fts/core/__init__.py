"""Values and their rules. Nothing here touches a file."""
