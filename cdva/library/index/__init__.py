"""The index of a folder of descriptors, and keeping it up to date."""
