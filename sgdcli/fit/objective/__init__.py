"""What is minimised, in which units, and how given weights are measured."""
