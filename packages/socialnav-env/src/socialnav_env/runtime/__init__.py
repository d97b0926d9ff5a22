"""Compiling, launching and caching: what every layer runs on."""
