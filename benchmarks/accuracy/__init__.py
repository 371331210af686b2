"""Scores on the data sets."""
