"""Turns the kernels into machine code, once for each machine, and calls them."""
