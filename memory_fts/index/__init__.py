"""What a large store keeps in memory, to propose rows to the ranking query."""
