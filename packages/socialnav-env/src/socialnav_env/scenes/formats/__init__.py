"""Readers of other programs' scene files."""
