"""People: behaviours choose where they go, and steering models get them past each other."""
