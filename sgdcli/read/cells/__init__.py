"""What a piece of text means: a number, a date, a gap, or just text."""
