"""From an input to a model: load the rows, settle the objective, run the epochs."""
