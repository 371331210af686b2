"""Stage 1: where two videos may show the same picture. A seed is only a guess."""
