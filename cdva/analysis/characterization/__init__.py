"""Which frame features find copies, and which frames can be found at all."""
