"""What an episode is, and where episodes come from."""
