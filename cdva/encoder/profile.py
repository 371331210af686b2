"""What a profile consists of. A profile is data for the one encoder."""

from dataclasses import dataclass

from cdva.features.deep import DeepFeature
from cdva.features.extractor import SiftSettings


@dataclass(frozen=True)
class KeyframeRule:
    """A sample is a keyframe if its histogram is over `threshold` (kfTh) from the last keyframe's.

    Keyframes are at least `min_gap` seconds apart, and at most `moving_gap` once the picture has changed,
    or `still_gap` if it has not. With `insets`, a picture set into the frame gets a keyframe of its own.
    """

    threshold: float
    min_gap: float
    moving_gap: float
    still_gap: float
    insets: bool = False


@dataclass(frozen=True)
class StrideRule:
    """The paper's rule: every `stride`-th frame whose histogram is over `threshold` from the last keyframe's.

    With no threshold, every such frame is a keyframe.
    """

    stride: int
    threshold: float | None


@dataclass(frozen=True)
class TrackSettings:
    """Track pictures have up to about `cells` cells; their step is `coarseness` times their change."""

    cells: int
    coarseness: float


@dataclass(frozen=True)
class OperatingPoint:
    keyframes: KeyframeRule | StrideRule
    sift: SiftSettings
    track: TrackSettings


@dataclass(frozen=True)
class Profile:
    """`segment_threshold` and `verification_threshold` are the paper's segTh and verTh.

    With no `sample_interval`, the encoder needs every frame. With no `rate_control`, the operating point is
    a ceiling that is only reported.
    """

    name: str
    deep: DeepFeature
    operating_points: dict[int, OperatingPoint]
    sample_interval: float | None = 0.2
    segment_threshold: float = 1.98
    verification_threshold: float = 0.05
    longest_segment: float = 10.0
    rate_control: bool = True
