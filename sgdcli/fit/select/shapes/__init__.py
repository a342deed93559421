"""`--curves` and `--cross auto`: which curves and crosses a model gets, and how strongly each term is penalised."""
