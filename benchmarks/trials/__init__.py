"""Long runs under kills and load."""
