"""Records, validation and policies that every layer uses. Nothing here touches a file."""
