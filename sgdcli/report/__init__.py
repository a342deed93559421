"""One web page that tells anyone what a model predicts, how well, and from what. It needs the `plot` extra."""
