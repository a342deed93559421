"""A model as a SQL query that gives what `predict` gives, or NULL."""
