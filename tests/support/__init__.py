"""Generated footage, descriptors and libraries that tests of several packages share."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
