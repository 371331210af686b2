"""What a user can choose about encoding, and the profile and model that follow from it."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cdva.descriptor import Header, Model
from cdva.encoder.default_profile import DEFAULT
from cdva.encoder.profile import OperatingPoint, Profile
from cdva.errors import CdvaError
from cdva.features.extractor import Extractor
from cdva.features.tables import SHIPPED_TABLES

PROFILES = {profile.name: profile for profile in (DEFAULT,)}
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Settings:
    """`tables` is a folder that `cdva train` wrote; None takes the shipped ones."""

    profile: str = "default"
    operating_point: int = 16
    backbone: str | None = None
    tables: Path | None = None
    device: str = "cpu"
    sampling: str | None = None
    components: str | None = None
    weights: Path | None = None

    def __post_init__(self) -> None:
        _require("profile", self.profile, list(PROFILES))
        points = list(PROFILES[self.profile].operating_points)
        _require(f"the {self.profile} profile's operating point", self.operating_point, points)
        _require("device", self.device, list(DEVICES))

    @classmethod
    def for_header(cls, header: Header, tables: Path | None = None, device: str = "cpu") -> "Settings":
        """Return the settings that make descriptors like the one with this header, given its tables."""
        model = header.model
        return cls(model.profile, max(header.operating_point, 16), model.backbone, tables, device)

    def resolved_profile(self) -> Profile:
        profile = PROFILES[self.profile]
        return replace(profile, deep=replace(profile.deep, backbone=self.backbone or profile.deep.backbone))

    def point(self) -> OperatingPoint:
        return self.resolved_profile().operating_points[self.operating_point]

    def extractor(self) -> Extractor:
        return _extractor(self.resolved_profile().deep, Path(self.tables or SHIPPED_TABLES), self.device)

    def header(self) -> Header:
        """Return the header of every descriptor that these settings make."""
        extractor = self.extractor()
        model = Model(self.profile, extractor.deep.backbone, extractor.digest, extractor.deep.dimension, 1)
        return Header(model, self.operating_point)


_extractor = cache(Extractor)


def _require(what: str, value: object, choices: list) -> None:
    if value not in choices:
        raise CdvaError(f"{what} must be one of {', '.join(map(str, choices))}, not {value}")
