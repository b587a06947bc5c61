"""Works out which project a name, a folder or a repository means."""
