"""What an agent is told, within a number of tokens."""
