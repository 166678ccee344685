"""Columns as points: scaling, encodings and learned metrics."""
