"""A fit straight from a matrix of numbers in memory. With nothing to read or to store, it starts at once."""
