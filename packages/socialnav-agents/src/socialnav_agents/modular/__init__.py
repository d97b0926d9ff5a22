"""The thesis' modular systems, in which SB3's own PPO or SAC trains one part."""
