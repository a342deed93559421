"""The hot loops: plain Python that Numba compiles once. All state lives in the caller's arrays."""
