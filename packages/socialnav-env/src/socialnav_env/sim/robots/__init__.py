"""Robots: each turns an action into a move."""
