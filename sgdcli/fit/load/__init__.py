"""The one read of the input: rows go into a store, and what training must know of them is added up."""
