"""Flags, their defaults, and what goes with what. No heavy imports."""
