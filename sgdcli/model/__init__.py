"""The fitted model: its file, and scoring rows with it."""
