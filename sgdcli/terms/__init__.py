"""Columns to features: what each column becomes, and one design for training and prediction."""
