"""What a user can choose about encoding, and the profile and model that follow from it."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from cdva.descriptor import Header, Model
from cdva.encoder.default_profile import DEFAULT
from cdva.encoder.paper_profiles import NIP, TNIP
from cdva.encoder.profile import OperatingPoint, Profile, StrideRule
from cdva.errors import ArgumentError, ModelError, require_path, require_type
from cdva.features.clip_backbones import clip_backbone
from cdva.features.deep import COMPONENTS, DEVICES, DeepFeature, NipFeature, TnipFeature
from cdva.features.extractor import Extractor
from cdva.features.tables import SHIPPED_TABLES
from cdva.features.weights import WeightsFile, pinned_name

PROFILES = {profile.name: profile for profile in (DEFAULT, NIP, TNIP)}
SAMPLINGS = ("histogram", "uniform")


@dataclass(frozen=True)
class Settings:
    """`tables` is a folder that `cdva train` wrote; None takes the shipped ones.

    `sampling` is for nip and tnip: histogram or uniform. `components` is for tnip: some of region, spatial
    and temporal, with commas. `weights` is a file that stands in for the backbone's published weights.
    `programme` is the number of the one to read, where a transport stream holds several.
    """

    profile: str = "default"
    operating_point: int = 16
    backbone: str | None = None
    tables: Path | None = None
    device: str = "cpu"
    sampling: str | None = None
    components: str | None = None
    weights: Path | None = None
    programme: int | None = None

    def __post_init__(self) -> None:
        _require("profile", self.profile, list(PROFILES))
        profile = PROFILES[self.profile]
        points = profile.operating_points
        _require("operating_point", self.operating_point, list(points))
        _require("device", self.device, list(DEVICES))
        require_type("backbone", self.backbone, str | None, "a network's name")
        require_type("components", self.components, str | None, "names with commas")
        for argument in "tables", "weights":
            if getattr(self, argument) is not None:
                require_path(argument, getattr(self, argument))
        if self.sampling is not None:
            _require("sampling", self.sampling, list(SAMPLINGS))
            if not isinstance(points[self.operating_point].keyframes, StrideRule):
                raise ArgumentError("sampling", f"is for the nip and tnip profiles, not for {self.profile}")
        if self.components is not None and not isinstance(profile.deep, TnipFeature):
            raise ArgumentError("components", f"is for the tnip profile, not for {self.profile}")
        if self.programme is not None and not (isinstance(self.programme, int) and self.programme >= 0):
            raise ArgumentError("programme", f"must be a programme's number, not {self.programme!r}")
        self.resolved_profile()

    @classmethod
    def for_header(
        cls, header: Header, tables: Path | None = None, device: str = "cpu", weights: Path | None = None
    ) -> "Settings":
        """Return the settings that make descriptors like the one with this header, given its own files."""
        model = header.model
        variant = dict(part.partition("=")[::2] for part in model.variant.split())
        if "weights" in variant and weights is None:
            raise ModelError(
                f"the descriptors were made with a weights file (SHA-256 {variant['weights']}...); "
                "encode the query with the same weights first"
            )
        point, components = max(header.operating_point, 16), variant.get("components")
        return cls(model.profile, point, model.backbone, tables, device, None, components, weights)

    def resolved_profile(self) -> Profile:
        return replace(PROFILES[self.profile], deep=self._deep)

    def point(self) -> OperatingPoint:
        point = PROFILES[self.profile].operating_points[self.operating_point]
        if self.sampling == "uniform" and isinstance(point.keyframes, StrideRule):
            return replace(point, keyframes=replace(point.keyframes, threshold=None))
        return point

    def extractor(self) -> Extractor:
        return _extractor(self._deep, Path(self.tables or SHIPPED_TABLES), self.device)

    def header(self) -> Header:
        """Return the header of every descriptor that these settings make."""
        deep, tables = self._deep, self.extractor().digest
        model = Model(self.profile, deep.backbone, tables, deep.dimension, deep.bits, _variant(deep))
        return Header(model, self.operating_point)

    @cached_property
    def _deep(self) -> DeepFeature:
        """Kept, because it reads the whole weights file."""
        deep = PROFILES[self.profile].deep
        name = self.backbone or deep.backbone
        weights = WeightsFile.read(Path(self.weights)) if self.weights else None
        if isinstance(deep, NipFeature):
            return replace(deep, backbone=pinned_name(name), weights=weights)
        clip_backbone(name)
        return replace(deep, backbone=name, components=_components(self.components), weights=weights)


_extractor = cache(Extractor)


def _components(text: str | None) -> tuple[str, ...]:
    named = COMPONENTS if text is None else [name.strip() for name in text.split(",")]
    for name in named:
        _require("components", name or "nothing", list(COMPONENTS))
    return tuple(name for name in COMPONENTS if name in named)


def _variant(deep: DeepFeature) -> str:
    parts, published = [], ""
    if isinstance(deep, TnipFeature):
        published = clip_backbone(deep.backbone).published_digest
        if deep.components != COMPONENTS:
            parts.append(f"components={','.join(deep.components)}")
    # The published file is the same model, whether it was downloaded or named.
    if deep.weights and not (published and deep.weights.digest.startswith(published)):
        parts.append(f"weights={deep.weights.digest}")
    return " ".join(parts)


def _require(argument: str, value: object, choices: list) -> None:
    if value not in choices:
        raise ArgumentError(argument, f"must be one of {', '.join(map(str, choices))}, not {value}")
