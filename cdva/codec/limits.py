"""What a stream may hold. Writer and reader both enforce these, the reader before it allocates."""

from cdva.descriptor import MAX_PICTURE_SIDE as MAX_PICTURE_SIDE
from cdva.descriptor import MAX_TIME_MS as MAX_TIME_MS

MAX_NUMBER = 2**56 - 1
MAX_PART_BYTES = 2**24
MAX_STRING_BYTES = 4096
MAX_SEGMENTS = 2**20
MAX_SPANS = 2**20

MAX_BLOCKS = 64
MAX_KEYFRAMES = 1024
MAX_DEEP_DIMENSION = 8192
MAX_DEEP_BITS = 16
MAX_POINTS = 4096
MAX_GRID_BITS = 8
MAX_TRACKS = 1024
MAX_TRACK_PICTURES = 2**16
MAX_TRACK_SIDE = 128
MAX_TRACK_LEVEL = 255
MAX_SOUND_ROWS = 2**20
MAX_STREAMS = 256

# A block's load counts the values that it decodes to. Tying it to the block's size keeps a small file
# from taking much memory or time.
MAX_LOAD = 2**24
MAX_LOAD_PER_BYTE = 1024

MIN_BUDGET_MS = 4000


def budget(operating_point: int, duration_ms: int) -> int:
    """Return the bytes that a video of this length may take. A longer file is still a valid one."""
    return operating_point * 1024 * max(duration_ms, MIN_BUDGET_MS) // 1000
