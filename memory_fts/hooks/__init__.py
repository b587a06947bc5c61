"""The memories that an agent gets without asking, as its session starts and while it works."""
