"""The frozen records that every stage speaks. They hold integers only, exactly as the bitstream does.

Times are milliseconds from the first frame of the video.
"""

import enum
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import NamedTuple

import numpy as np

MAX_TIME_MS = 2**40 - 1
MAX_PICTURE_SIDE = 2**16 - 1
BOX_UNITS = 1024
GAUSSIANS = 512
MAX_ELEMENTS = 128
SCALE_LEVELS = 8
SCALE_LEVELS_PER_OCTAVE = 2
ANGLE_LEVELS = 16
MID_GREY = 128
SOUND_BANDS = 16
SOUND_INTERVAL_MS = 80
SOUND_OCTAVES_PER_BAND = 0.3
SOUND_SILENCE_DBFS = -90
SOUND_STEPS_PER_DECIBEL = 4


class Block(enum.Flag):
    """The parts of a segment that can be read apart."""

    GLOBAL = enum.auto()
    DEEP = enum.auto()
    LOCAL = enum.auto()
    TRACK = enum.auto()
    SOUND = enum.auto()
    COLOUR = enum.auto()
    ALL = GLOBAL | DEEP | LOCAL | TRACK | SOUND | COLOUR


class Box(NamedTuple):
    """A rectangle of the upright frame, in 1/1024 of its width and height; right and bottom are outside."""

    left: int = 0
    top: int = 0
    right: int = BOX_UNITS
    bottom: int = BOX_UNITS


class Colour(NamedTuple):
    """A picture's mean Cb and Cr, in -128..127, and its pixels' mean distance from grey on that scale."""

    blue: int
    red: int
    saturation: int


class _HoldsArrays:
    """Equality by value for dataclasses with array fields."""

    def __eq__(self, other: object) -> bool:
        if type(self) is not type(other):
            return NotImplemented
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))  # type: ignore[arg-type]
        return all(
            np.array_equal(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else a == b
            for a, b in pairs
        )


@dataclass(frozen=True, eq=False, slots=True)
class LocalFeatures(_HoldsArrays):
    """Compressed SIFT features, in order of rising y.

    `points` is uint8 (count, 4): x and y on a grid of 2**grid_bits cells a side over the keyframe's box,
    a scale level and an angle level. `levels` is int8 (count, elements), each -1, 0 or 1. A shorter
    descriptor is a prefix of a longer one, and mirroring the picture negates the odd elements.
    """

    grid_bits: int
    points: np.ndarray
    levels: np.ndarray


@dataclass(frozen=True, eq=False, slots=True)
class Scfv(_HoldsArrays):
    """A scalable compressed Fisher vector.

    `components` is uint16, the rising numbers of the chosen Gaussians. `means` and `variances` are uint32,
    one word of sign bits for each.
    """

    components: np.ndarray
    means: np.ndarray
    variances: np.ndarray | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Keyframe(_HoldsArrays):
    """The features of the part `box` of one frame, which measured `size` (width, height) when described.

    `deep` is uint16, the model's `deep_dimension` values of `deep_bits` bits. A feature is None where its
    block was not written or not read.
    """

    time_ms: int
    box: Box
    size: tuple[int, int]
    scfv: Scfv | None
    deep: np.ndarray | None
    local: LocalFeatures | None
    colour: Colour | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Track(_HoldsArrays):
    """A run of tiny grey pictures of the part `box` of the frame, a few a second.

    `times_ms` is int64 and rises. `levels` is int16 (count, rows, columns), within -255..255: each
    picture's difference from the one before (from mid grey for the first) in units of its uint8 step.
    """

    box: Box
    times_ms: np.ndarray
    steps: np.ndarray
    levels: np.ndarray

    def pictures(self) -> np.ndarray:
        """Return the pictures as uint8 (count, rows, columns)."""
        changes = self.levels * self.steps.astype(np.int32)[:, None, None]
        return (MID_GREY + changes.cumsum(axis=0, dtype=np.int32)).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True, eq=False, slots=True)
class SoundRun(_HoldsArrays):
    """A coarse spectrogram of unbroken sound, with a row each `SOUND_INTERVAL_MS` from `start_ms` on.

    `levels` is uint8 (count, SOUND_BANDS), in units of `step` quarter decibels above silence.
    """

    start_ms: int
    step: int
    levels: np.ndarray

    def decibels(self) -> np.ndarray:
        """Return the levels as float32 decibels above silence."""
        return self.levels * np.float32(self.step / SOUND_STEPS_PER_DECIBEL)


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of video that decodes by itself, from `start_ms` up to `end_ms`.

    Keyframes, tracks and sound are in time order, and any may be absent. Two keyframes may describe different
    boxes of one frame. The other keyframes are coded against number `representative`.
    """

    start_ms: int
    end_ms: int
    keyframes: tuple[Keyframe, ...]
    representative: int
    tracks: tuple[Track, ...]
    sound: tuple[SoundRun, ...] = ()


@dataclass(frozen=True, slots=True)
class Model:
    """What made the features. Descriptors can be compared only if their models are equal.

    `tables` is a digest of the trained tables. `variant` names the settings, other than the profile's own,
    that change what a feature means.
    """

    profile: str
    backbone: str
    tables: str
    deep_dimension: int
    deep_bits: int
    variant: str = ""

    @property
    def is_paper_profile(self) -> bool:
        return self.profile != "default"


@dataclass(frozen=True, slots=True)
class Header:
    """What is known before the first frame. The operating point is a ceiling in KiB per second."""

    model: Model
    operating_point: int


@dataclass(frozen=True, slots=True)
class SoundStream:
    """One of a source's soundtracks. The bit rate and the duration are counted from its packets."""

    codec: str
    language: str = ""
    channels: int = 0
    sample_rate: int = 0
    bit_rate: int = 0
    duration_ms: int = 0


@dataclass(frozen=True, slots=True)
class SubtitleStream:
    codec: str
    language: str = ""


@dataclass(frozen=True, slots=True)
class Facts:
    """What a source holds beside its pictures, and how well it holds those. 0 and "" mean none or unknown.

    `bit_rate` and `frame_count` are counted from the pictures' packets; `frame_rate` is the stated one,
    or the mean where that is far off.
    `transparency` says that some pixel was seen not to be opaque. `detail` is about how many pixels the
    pictures need, which enlarging them does not raise; it ranks copies of the same footage only.
    The first of `sound` is the one that the descriptor describes. `programmes` numbers those with pictures,
    if there are several, and `programme` is the one that was read. `timecode` is the first frame's.
    """

    codec: str = ""
    bit_rate: int = 0
    frame_rate: Fraction = Fraction(0)
    frame_count: int = 0
    bit_depth: int = 0
    hdr: bool = False
    palette: bool = False
    transparency: bool = False
    detail: int = 0
    sound: tuple[SoundStream, ...] = ()
    subtitles: tuple[SubtitleStream, ...] = ()
    programmes: tuple[int, ...] = ()
    programme: int = 0
    timecode: str = ""


@dataclass(frozen=True, slots=True)
class Source:
    """The file that was encoded. `name` is its base name, as `os.fsdecode` gives it.

    `width` and `height` are those of the upright picture with square pixels. `offset_ms` is the container's
    own time of the first frame. A pipe has an empty fingerprint. Without `facts`, nothing is known of its
    sound either.
    """

    name: str
    size: int
    width: int
    height: int
    fingerprint: bytes
    offset_ms: int = 0
    facts: Facts | None = None


@dataclass(frozen=True, slots=True)
class Trailer:
    """What is known after the last frame. A still image has the duration 0.

    `spans_ms` are the (start, end) stretches that decoded. `damaged` says that some of the source did not.
    """

    source: Source
    duration_ms: int
    spans_ms: tuple[tuple[int, int], ...]
    damaged: bool = False


@dataclass(frozen=True, slots=True)
class Descriptor:
    """All that a .cdva file holds."""

    header: Header
    segments: tuple[Segment, ...]
    trailer: Trailer

    @property
    def duration(self) -> float:
        """The video's length in seconds."""
        return self.trailer.duration_ms / 1000

    @property
    def keyframes(self) -> list[Keyframe]:
        return [keyframe for segment in self.segments for keyframe in segment.keyframes]

    @property
    def keyframe_times(self) -> np.ndarray:
        """The seconds of each of `keyframes`, as float64."""
        return np.array([keyframe.time_ms for keyframe in self.keyframes], np.float64) / 1000

    @property
    def deep_vectors(self) -> np.ndarray:
        """A float32 row of unit length for each of `keyframes`, so that a product is a cosine.

        A row is 0 where the deep block was not written or not read.
        """
        model, keyframes = self.header.model, self.keyframes
        vectors = np.zeros((len(keyframes), model.deep_dimension), np.float32)
        for vector, keyframe in zip(vectors, keyframes, strict=True):
            if keyframe.deep is not None:
                vector[:] = keyframe.deep - (2**model.deep_bits - 1) / 2
                vector /= np.linalg.norm(vector)
        return vectors
