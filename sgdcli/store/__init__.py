"""Encoded rows between the one read of the input and the many epochs: stored, then decoded shuffled."""
