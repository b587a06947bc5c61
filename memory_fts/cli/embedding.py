"""The command that turns on recall by meaning."""
