"""What an agent is told without asking: the brief, and the notes of hooks."""
