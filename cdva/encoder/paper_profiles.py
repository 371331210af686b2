"""The two systems of the CDVA paper (Jo et al., IEEE Access 2022): SCFV with NIP, and with TNIP."""

from dataclasses import replace

from cdva.descriptor import GAUSSIANS
from cdva.encoder.default_profile import DEFAULT
from cdva.encoder.profile import OperatingPoint, Profile, StrideRule
from cdva.features.deep import NipFeature, TnipFeature
from cdva.features.extractor import SiftSettings

# The sizes of CDVS mode 0, which every operating point uses.
_SIFT = SiftSettings(
    area=640 * 480,
    points=300,
    elements=40,
    grid_bits=8,
    gaussians=GAUSSIANS,
    variances=True,
    longest_side=640,
)
# The paper has no track. The verifier that all profiles share needs it, for the match flag and the times.
_TRACK = DEFAULT.operating_points[16].track

NIP = Profile(
    name="nip",
    deep=NipFeature("vgg16.tv_in1k", size=(640, 480), rotations=4),
    # The paper's step1 counts the frames that are skipped, so the stride is one more.
    operating_points={
        16: OperatingPoint(StrideRule(stride=9, threshold=0.6), _SIFT, _TRACK),
        64: OperatingPoint(StrideRule(stride=7, threshold=0.5), _SIFT, _TRACK),
        256: OperatingPoint(StrideRule(stride=5, threshold=0.4), _SIFT, _TRACK),
    },
    sample_interval=None,
    segment_threshold=1.98,
    # From tools/calibrate_paper_profiles.py: the paper's 18 is on the scale of MPEG's own tables.
    verification_threshold=0.008,
    rate_control=False,
)

TNIP = replace(NIP, name="tnip", deep=TnipFeature("r2plus1d-18"))
