"""Compact video descriptors: encode a video once, then find its copies with exact times."""
