"""What also runs in an agent's own Python, so it needs only Python 3.8 and any NumPy."""
