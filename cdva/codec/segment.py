"""A segment: a head that lists keyframes and blocks, then the blocks, each with its own checksum."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np

from cdva.codec import limits
from cdva.codec.fields import (
    CHECKSUM_BYTES,
    FormatError,
    check_range,
    checksum,
    open_chunk,
    pack_box,
    pack_chunk,
    pack_numbers,
    pack_signed,
)
from cdva.descriptor import Block, Box, Colour, Keyframe, LocalFeatures, Model, Scfv, Segment, SoundRun, Track

SEGMENT_TAG = b"S"
BLOCK_TYPES = {
    1: Block.GLOBAL,
    2: Block.DEEP,
    3: Block.LOCAL,
    4: Block.TRACK,
    5: Block.SOUND,
    6: Block.COLOUR,
}
_OF_KEYFRAMES = Block.GLOBAL | Block.DEEP | Block.LOCAL | Block.COLOUR
_TYPE_OF_BLOCK = {block: number for number, block in BLOCK_TYPES.items()}


class SegmentHead(NamedTuple):
    """`frames` has each keyframe's time, box and size. `block_sizes` maps types to sizes, in file order."""

    start_ms: int
    end_ms: int
    frames: list[tuple[int, Box, tuple[int, int]]]
    representative: int
    block_sizes: dict[int, int]

    @property
    def body_size(self) -> int:
        """The bytes that follow the head."""
        return sum(self.block_sizes.values()) + CHECKSUM_BYTES * len(self.block_sizes)


def block_seed(head_chunk: bytes) -> int:
    """Blocks carry on their head's checksum, so that none passes in another segment."""
    return int.from_bytes(head_chunk[-CHECKSUM_BYTES:], "little")


def pack_head(head: SegmentHead) -> bytes:
    payload = bytearray(pack_numbers(head.start_ms, head.end_ms - head.start_ms, len(head.frames)))
    if head.frames:
        views = list(dict.fromkeys((box, size) for _, box, size in head.frames))
        payload += pack_numbers(head.representative, len(views))
        for box, size in views:
            payload += pack_box(box) + pack_numbers(*size)
        previous_ms = head.frames[0][0]
        payload += pack_signed(previous_ms - head.start_ms)
        for index, (time_ms, box, size) in enumerate(head.frames):
            if index:
                payload += pack_numbers(time_ms - previous_ms)
            if len(views) > 1:
                payload += pack_numbers(views.index((box, size)))
            previous_ms = time_ms
    payload += pack_numbers(len(head.block_sizes))
    for block_type, block_size in head.block_sizes.items():
        payload += pack_numbers(block_type, block_size)
    return pack_chunk(SEGMENT_TAG, bytes(payload))


def parse_head(chunk: bytes) -> SegmentHead:
    cursor = open_chunk(chunk, SEGMENT_TAG)
    start_ms = cursor.number("the start time", 0, limits.MAX_TIME_MS)
    end_ms = start_ms + cursor.number("the duration", 0, limits.MAX_TIME_MS - start_ms)
    frames, representative = [], 0
    if count := cursor.number("the count of keyframes", 0, limits.MAX_KEYFRAMES):
        representative = cursor.number("the representative", 0, count - 1)
        views = []
        for _ in range(cursor.number("the count of views", 1, count)):
            box = cursor.box()
            width = cursor.number("a keyframe's width", 1, limits.MAX_PICTURE_SIDE)
            views.append((box, (width, cursor.number("a keyframe's height", 1, limits.MAX_PICTURE_SIDE))))
        time_ms = start_ms + cursor.signed("a keyframe's time")
        for index in range(count):
            if index:
                time_ms += cursor.number("a keyframe's time")
            check_range("a keyframe's time", time_ms, 0, limits.MAX_TIME_MS)
            view = cursor.number("a keyframe's view", 0, len(views) - 1) if len(views) > 1 else 0
            frames.append((time_ms, *views[view]))

    block_sizes: dict[int, int] = {}
    for _ in range(cursor.number("the count of blocks", 0, limits.MAX_BLOCKS)):
        block_type = cursor.number("a block's type")
        if block_type in block_sizes:
            raise FormatError(f"two blocks have the type {block_type}")
        if not frames and BLOCK_TYPES.get(block_type, Block(0)) & _OF_KEYFRAMES:
            raise FormatError("there are features but no keyframes")
        block_sizes[block_type] = cursor.number("a block's size", 0, limits.MAX_PART_BYTES)
    cursor.extensions()
    return SegmentHead(start_ms, end_ms, frames, representative, block_sizes)


def frame_segment(head_chunk: bytes, payloads: Mapping[int, bytes]) -> bytes:
    seed = block_seed(head_chunk)
    return head_chunk + b"".join(payload + checksum(payload, seed) for payload in payloads.values())


def _feature_of_all(segment: Segment, name: str) -> list:
    features = [feature for frame in segment.keyframes if (feature := getattr(frame, name)) is not None]
    if features and len(features) < len(segment.keyframes):
        raise FormatError(f"only some keyframes of a segment have the feature '{name}'")
    return features


def encode_blocks(segment: Segment, model: Model) -> dict[int, bytes]:
    """Return the payloads by type."""
    from cdva.codec import colour_block, deep_block, global_block, local_block, sound_block, track_block

    representative = segment.representative
    check_range("the representative", representative, 0, max(len(segment.keyframes) - 1, 0))
    payloads = {}
    if vectors := _feature_of_all(segment, "scfv"):
        payloads[Block.GLOBAL] = global_block.encode(vectors, representative)
    if vectors := _feature_of_all(segment, "deep"):
        payloads[Block.DEEP] = deep_block.encode(vectors, representative, model)
    if features := _feature_of_all(segment, "local"):
        payloads[Block.LOCAL] = local_block.encode(features, representative)
    if segment.tracks:
        payloads[Block.TRACK] = track_block.encode(segment.tracks, segment.start_ms)
    if segment.sound:
        payloads[Block.SOUND] = sound_block.encode(segment.sound, segment.start_ms)
    if colours := _feature_of_all(segment, "colour"):
        payloads[Block.COLOUR] = colour_block.encode(colours)
    return {_TYPE_OF_BLOCK[block]: payload for block, payload in payloads.items()}


def head_of(segment: Segment, payloads: Mapping[int, bytes]) -> SegmentHead:
    frames = [(keyframe.time_ms, keyframe.box, keyframe.size) for keyframe in segment.keyframes]
    sizes = {block_type: len(payload) for block_type, payload in payloads.items()}
    return SegmentHead(segment.start_ms, segment.end_ms, frames, segment.representative, sizes)


def encode_segment(segment: Segment, model: Model) -> bytes:
    """Return the whole segment as it stands in a file."""
    payloads = encode_blocks(segment, model)
    head_chunk = pack_head(head_of(segment, payloads))
    parse_head(head_chunk)  # What the reader would refuse is never written.
    return frame_segment(head_chunk, payloads)


def decode_segment(head: SegmentHead, payloads: Mapping[Block, bytes], model: Model) -> Segment:
    """Build the record from the head and those blocks that were read."""
    count, representative = len(head.frames), head.representative
    scfv: Iterable[Scfv | None] = repeat(None)
    deep: Iterable[np.ndarray | None] = repeat(None)
    local: Iterable[LocalFeatures | None] = repeat(None)
    colours: Iterable[Colour | None] = repeat(None)
    tracks: tuple[Track, ...] = ()
    sound: tuple[SoundRun, ...] = ()
    if payloads:
        from cdva.codec import colour_block, deep_block, global_block, local_block, sound_block, track_block

        if Block.GLOBAL in payloads:
            scfv = global_block.decode(payloads[Block.GLOBAL], count, representative)
        if Block.DEEP in payloads:
            deep = deep_block.decode(payloads[Block.DEEP], count, representative, model)
        if Block.LOCAL in payloads:
            local = local_block.decode(payloads[Block.LOCAL], count, representative)
        if Block.TRACK in payloads:
            tracks = track_block.decode(payloads[Block.TRACK], head.start_ms)
        if Block.SOUND in payloads:
            sound = sound_block.decode(payloads[Block.SOUND], head.start_ms)
        if Block.COLOUR in payloads:
            colours = colour_block.decode(payloads[Block.COLOUR], count)
    rows = zip(head.frames, scfv, deep, local, colours, strict=False)
    keyframes = tuple(Keyframe(*frame, a, b, c, d) for frame, a, b, c, d in rows)
    return Segment(head.start_ms, head.end_ms, keyframes, representative, tracks, sound)
