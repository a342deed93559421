"""Going on from a model: warm starts, updates and streams."""
