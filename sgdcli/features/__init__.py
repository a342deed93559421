"""Columns to features: what each column becomes, and one encoder for training and prediction."""
