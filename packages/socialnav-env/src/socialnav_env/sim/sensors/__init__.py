"""Sensors. Each module here has `declare(setup)`, which gives a `Part`, or None if it is off."""
