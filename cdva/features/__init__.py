"""Turning a picture into features: SIFT, local codes, SCFV, deep features, and their trained tables."""
