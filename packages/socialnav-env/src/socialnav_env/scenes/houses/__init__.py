"""Procedural houses: a floor plan, furniture that suits each room, and baked light."""

from socialnav_env.scenes.houses.house import House, build_house

__all__ = ["House", "build_house"]
