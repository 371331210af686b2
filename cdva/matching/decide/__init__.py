"""Stage 4: which paths are copies, and which of those to report."""
