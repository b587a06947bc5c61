"""`learn`: turns finished sessions into memories, with a model that the user already has."""
