"""Which project a name, a folder or a repository means."""
