"""Formats the replies to an agent, and fits them into a token budget."""
