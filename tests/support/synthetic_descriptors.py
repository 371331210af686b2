"""Seeded descriptors that look like real ones to the codec, and the manifest's digest of a descriptor."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from fractions import Fraction

import numpy as np

from cdva.descriptor import (
    ANGLE_LEVELS,
    GAUSSIANS,
    MID_GREY,
    SCALE_LEVELS,
    SOUND_BANDS,
    Block,
    Box,
    Colour,
    Descriptor,
    Facts,
    Header,
    Keyframe,
    LocalFeatures,
    Model,
    Scfv,
    Segment,
    SoundRun,
    SoundStream,
    Source,
    SubtitleStream,
    Track,
    Trailer,
)

SEGMENT_MS = 2000
SOURCE = Source("clip.mp4", 1_234_567, 640, 360, bytes(range(16)))
PICTURE_BLOCKS = Block.GLOBAL | Block.DEEP | Block.LOCAL | Block.TRACK
FACTS = Facts(
    "hevc",
    4_000_000,
    Fraction(30000, 1001),
    60,
    bit_depth=10,
    hdr=True,
    transparency=True,
    detail=150_000,
    sound=(SoundStream("aac", "eng", 2, 48000, 128_000, 2005), SoundStream("ac3", "fra", 6, 44100)),
    subtitles=(SubtitleStream("dvb_subtitle", "deu"),),
    programmes=(28006, 28011),
    programme=28011,
    timecode="01:00:00;02",
)


@dataclass(frozen=True)
class Recipe:
    """`change` is the share of each feature that differs from one keyframe to the next."""

    seed: int = 0
    profile: str = "default"
    operating_point: int = 16
    blocks: Block = PICTURE_BLOCKS
    segments: int = 1
    keyframes: int = 3
    representative: int = 1
    change: float = 0.1
    gaussians: int = 6
    variances: bool = False
    deep_dimension: int = 512
    deep_bits: int = 1
    points: int = 10
    elements: int = 40
    grid_bits: int = 6
    track_shape: tuple[int, int, int] = (5, 6, 8)


def _vary(rng, values, share, low, high):
    fresh = rng.integers(low, high, values.shape, values.dtype)
    return np.where(rng.random(values.shape) < share, fresh, values)


def _scfvs(rng, recipe):
    rank, signs = np.zeros(GAUSSIANS, np.int64), np.zeros((2, GAUSSIANS, 32), np.uint32)
    for index in range(recipe.keyframes):
        share = recipe.change if index else 1
        rank, signs = _vary(rng, rank, share, 0, 2**32), _vary(rng, signs, share, 0, 2)
        chosen = np.sort(np.argsort(rank, kind="stable")[: recipe.gaussians]).astype(np.uint16)
        means, variances = (signs[:, chosen] << np.arange(32)).sum(axis=2).astype(np.uint32)
        yield Scfv(chosen, means, variances if recipe.variances else None)


def _deeps(rng, recipe):
    values = np.zeros(recipe.deep_dimension, np.uint16)
    for index in range(recipe.keyframes):
        values = _vary(rng, values, recipe.change if index else 1, 0, 2**recipe.deep_bits)
        yield values


def _locals(rng, recipe):
    ranges = np.array([2**recipe.grid_bits] * 2 + [SCALE_LEVELS, ANGLE_LEVELS])
    points = np.zeros((recipe.points, 4), np.int64)
    levels = np.zeros((recipe.points, recipe.elements), np.int8)
    for index in range(recipe.keyframes):
        new = rng.random((recipe.points, 1)) < (recipe.change if index else 1)
        points = (points + (rng.random(points.shape) < 2 * recipe.change)) % ranges
        points = _vary(rng, points, new, 0, ranges)
        levels = _vary(rng, levels, np.maximum(new, recipe.change), -1, 2)
        order = np.lexsort((points[:, 0], points[:, 1]))
        yield LocalFeatures(recipe.grid_bits, points[order].astype(np.uint8), levels[order])


def make_track(rng, start_ms, shape, box=Box()):  # noqa: B008
    """A pan over a smooth pattern, which rests at every third picture."""
    count, rows, columns = shape
    scene = rng.integers(-30, 31, (rows, columns + count)).cumsum(axis=1).clip(-120, 120) + MID_GREY
    steps = rng.integers(5, 12, count).astype(np.uint8)
    levels, shown = np.zeros(shape, np.int16), np.full((rows, columns), MID_GREY)
    for index, step in enumerate(steps.tolist()):
        if index % 3 != 2:
            levels[index] = (scene[:, index : index + columns] - shown + step // 2) // step
            shown += levels[index] * step
    times_ms = start_ms + 200 * np.arange(count) + rng.integers(0, 3, count)
    return Track(box, times_ms, steps, levels)


def make_sound(rng, start_ms, rows):
    """Bands that swell and fade together, with a little of their own."""
    levels = rng.integers(-4, 5, (rows, 1)).cumsum(axis=0) + rng.integers(28, 33, (rows, SOUND_BANDS))
    return SoundRun(start_ms, 8, levels.clip(0).astype(np.uint8))


def _segment(rng, recipe, start_ms):
    makers = {Block.GLOBAL: _scfvs, Block.DEEP: _deeps, Block.LOCAL: _locals}
    columns = [
        make(rng, recipe) if block in recipe.blocks else [None] * recipe.keyframes
        for block, make in makers.items()
    ]
    keyframes = tuple(
        Keyframe(start_ms + index * SEGMENT_MS // recipe.keyframes, Box(), (320, 180), *features)
        for index, features in enumerate(zip(*columns, strict=True))
    )
    tracks = (make_track(rng, start_ms, recipe.track_shape),) if Block.TRACK in recipe.blocks else ()
    sound = (make_sound(rng, start_ms + 40, 25),) if Block.SOUND in recipe.blocks else ()
    if Block.COLOUR in recipe.blocks:
        colours = rng.integers((-128, -128, 0), (128, 128, 182), (len(keyframes), 3)).tolist()
        keyframes = tuple(replace(one, colour=Colour(*c)) for one, c in zip(keyframes, colours, strict=True))
    representative = recipe.representative % max(recipe.keyframes, 1)
    return Segment(start_ms, start_ms + SEGMENT_MS, keyframes, representative, tracks, sound)


def make_descriptor(**settings):
    """Return a descriptor made to a `Recipe` with these settings."""
    recipe = Recipe(**settings)
    rng = np.random.default_rng(recipe.seed)
    model = Model(recipe.profile, "synthetic", "0123456789abcdef", recipe.deep_dimension, recipe.deep_bits)
    segments = tuple(_segment(rng, recipe, index * SEGMENT_MS) for index in range(recipe.segments))
    duration_ms = recipe.segments * SEGMENT_MS
    trailer = Trailer(SOURCE, duration_ms, ((0, duration_ms),))
    return Descriptor(Header(model, recipe.operating_point), segments, trailer)


def change(record, path, function):
    """Apply `function` to the field at a dotted path, such as 'keyframes.0.deep'."""
    if not path:
        return function(record)
    name, _, rest = path.partition(".")
    if name.isdigit():
        return tuple(
            change(item, rest, function) if i == int(name) else item for i, item in enumerate(record)
        )
    return replace(record, **{name: change(getattr(record, name), rest, function)})


def _digest(rows):
    numbers = [
        number for row in rows for part in row if part is not None for number in np.ravel(part).tolist()
    ]
    return hashlib.sha256(" ".join(map(str, numbers)).encode()).hexdigest()[:16]


def _segment_contents(segment):
    scfvs = [keyframe.scfv for keyframe in segment.keyframes if keyframe.scfv]
    locals_ = [keyframe.local for keyframe in segment.keyframes if keyframe.local]
    rows = {
        "keyframes": [(keyframe.time_ms, keyframe.box, keyframe.size) for keyframe in segment.keyframes],
        "global": [(len(s.components), s.components, s.means, s.variances) for s in scfvs],
        "deep": [(keyframe.deep,) for keyframe in segment.keyframes if keyframe.deep is not None],
        "local": [(f.grid_bits, f.levels.shape, f.points, f.levels) for f in locals_],
        "track": [(t.box, t.levels.shape, t.times_ms, t.steps, t.levels) for t in segment.tracks],
        "sound": [(run.start_ms, run.step, len(run.levels), run.levels) for run in segment.sound],
        "colour": [(keyframe.colour,) for keyframe in segment.keyframes if keyframe.colour],
    }
    digests = {name: _digest(part) for name, part in rows.items() if part}
    return {
        "start_ms": segment.start_ms,
        "end_ms": segment.end_ms,
        "representative": segment.representative,
    } | digests


def manifest_contents(descriptor):
    """Return the `contents` of a manifest entry, as bitstream/README.md defines them."""
    trailer, source = descriptor.trailer, descriptor.trailer.source
    name = source.name.encode("utf-8", "surrogateescape")
    fields = asdict(source) | {"name": name.hex(), "fingerprint": source.fingerprint.hex()}
    if facts := fields.pop("facts"):
        facts["frame_rate"] = facts["frame_rate"].as_integer_ratio()
        fields["facts"] = json.loads(json.dumps(facts))
    return {
        "model": asdict(descriptor.header.model),
        "operating_point": descriptor.header.operating_point,
        "source": fields,
        "duration_ms": trailer.duration_ms,
        "spans_ms": [list(span) for span in trailer.spans_ms],
        "damaged": trailer.damaged,
        "segments": [_segment_contents(segment) for segment in descriptor.segments],
    }
