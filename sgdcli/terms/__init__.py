"""What each column becomes: the kinds of term, which a column gets, and the list of them that is a model's design."""
