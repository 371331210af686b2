"""Stage 2: from a seed to a path through both videos, whether or not it is a copy."""
