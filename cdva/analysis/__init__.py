"""Benchmark metrics and the characterization of 2D CNN features."""
