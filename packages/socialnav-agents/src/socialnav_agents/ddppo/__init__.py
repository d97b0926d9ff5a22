"""Recurrent PPO on whole sequences."""
