"""Fitting the matcher's classifier, in three steps: `make_set`, `align` and `fit`."""
