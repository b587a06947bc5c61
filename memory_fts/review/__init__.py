"""Which memories may replace or repeat others, and what else needs the owner's eye."""
