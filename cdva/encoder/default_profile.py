"""The default profile, tuned for finding copies quickly."""

from dataclasses import replace

from cdva.encoder.profile import KeyframeRule, OperatingPoint, Profile, TrackSettings
from cdva.features.deep import NipFeature
from cdva.features.extractor import SiftSettings

_SIFT = SiftSettings(area=176 * 99, points=56, elements=40, grid_bits=7, gaussians=40, variances=False)

DEFAULT = Profile(
    name="default",
    deep=NipFeature("mobilenetv3_large_100.ra_in1k", size=(160, 160), rotations=1),
    operating_points={
        1: OperatingPoint(
            KeyframeRule(threshold=0.9, min_gap=0.7, moving_gap=1.3, still_gap=2.5),
            replace(_SIFT, points=48, elements=32, grid_bits=6, gaussians=20),
            TrackSettings(cells=40 * 22, coarseness=0.9),
        ),
        16: OperatingPoint(
            KeyframeRule(threshold=0.6, min_gap=0.7, moving_gap=1.5, still_gap=2.5, insets=True),
            _SIFT,
            TrackSettings(cells=64 * 36, coarseness=0.68),
        ),
        64: OperatingPoint(
            KeyframeRule(threshold=0.5, min_gap=0.3, moving_gap=0.5, still_gap=0.9, insets=True),
            SiftSettings(area=320 * 180, points=200, elements=64, grid_bits=8, gaussians=80, variances=True),
            TrackSettings(cells=80 * 45, coarseness=0.4),
        ),
        256: OperatingPoint(
            KeyframeRule(threshold=0.4, min_gap=0.1, moving_gap=0.3, still_gap=0.5, insets=True),
            SiftSettings(area=400 * 225, points=300, elements=96, grid_bits=8, gaussians=120, variances=True),
            TrackSettings(cells=96 * 54, coarseness=0.3),
        ),
    },
)
