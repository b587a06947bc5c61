"""Which memories may replace or repeat others, and what else the owner should check."""
