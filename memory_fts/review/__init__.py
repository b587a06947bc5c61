"""The review: finds the memories that the owner should check, and applies their decisions."""
