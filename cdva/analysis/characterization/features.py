"""Features by name, and their vectors for each clip, cached so that a run resumes."""

import hashlib
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np

from cdva.analysis.characterization.dataset import Clip
from cdva.analysis.characterization.sampling import frames_at
from cdva.code_digest import code_digest
from cdva.errors import CdvaError
from cdva.files import atomic_write
from cdva.video import Frame, fingerprint

POOLINGS = {"fc": "Last FC", "mac": "MAC", "rmac": "R-MAC"}
CODEC_FEATURES = {"nip": "NIP", "scfv": "SCFV"}
# The paper's networks have torchvision's first weights, which are not timm's default for each name.
PAPER_WEIGHTS = {
    "resnet50": "resnet50.tv_in1k",
    "inception_v3": "inception_v3.tv_in1k",
    "vgg16": "vgg16.tv_in1k",
}
TITLES = {
    "vgg16": "VGG-16",
    "resnet50": "ResNet-50",
    "inception_v3": "Inception-v3",
    "googlenet": "Inception-v1",
}
DEFAULT_FEATURE = "vgg16-mac"
BATCH_FRAMES = 16
_DESCRIBING_CODE = ("analysis/characterization", "features", "video")


@dataclass(frozen=True, slots=True)
class Feature:
    """A backbone with one of `POOLINGS`, or one of `CODEC_FEATURES` with none."""

    source: str
    pooling: str | None = None

    @property
    def name(self) -> str:
        return f"{self.source}-{self.pooling}" if self.pooling else self.source

    @property
    def source_title(self) -> str:
        return (TITLES | CODEC_FEATURES).get(self.source, self.source)

    @property
    def title(self) -> str:
        return f"{self.source_title} with {POOLINGS[self.pooling]}" if self.pooling else self.source_title


def parse_features(names: Iterable[str]) -> list[Feature]:
    """Expand "all", "nip", "scfv", "BACKBONE" and "BACKBONE-POOLING", which commas may join."""
    features = []
    for name in (part.strip() for joined in names for part in joined.split(",") if part.strip()):
        source, _, pooling = name.partition("-")
        if name in CODEC_FEATURES:
            features.append(Feature(name))
        elif source in CODEC_FEATURES or (pooling and pooling not in POOLINGS):
            raise CdvaError(
                f"{name}: no such feature; give all, nip, scfv, or a backbone such as resnet50, "
                "alone or followed by -fc, -mac or -rmac"
            )
        else:
            sources = list(PAPER_WEIGHTS) if source == "all" else [source]
            features += [
                Feature(each, way) for each in sources for way in ([pooling] if pooling else POOLINGS)
            ]
    if not features:
        raise CdvaError(f"no feature is named; give one such as {DEFAULT_FEATURE}")
    return list(dict.fromkeys(features))


class Describer(Protocol):
    """One pass over pictures, which may give several features. `identity` keys them in the cache."""

    identity: str

    def prepare(self, frame: Frame) -> np.ndarray: ...

    def describe(self, pictures: list[np.ndarray]) -> dict[str, np.ndarray]: ...


def load_describer(source: str, device: str) -> Describer:
    if source in CODEC_FEATURES:
        from cdva.analysis.characterization.codec_features import CodecDescriber

        return CodecDescriber(source, device)
    from cdva.analysis.characterization.networks import NetworkDescriber

    return NetworkDescriber(PAPER_WEIGHTS.get(source, source), device)


class FeatureStore:
    """One file for each clip, rate and network, named after the video's content. Vectors are float16."""

    def __init__(self, features: Iterable[Feature], folder: Path, device: str = "cpu") -> None:
        self._describers = {
            source: load_describer(source, device) for source in {each.source for each in features}
        }
        self._folder = folder
        self._fingerprints: dict[Path, bytes] = {}

    def extract(self, features: Iterable[Feature], clip: Clip, rate: float) -> None:
        """Cache whatever is missing for this clip, decoding it once for all networks."""
        describers = [self._describers[feature.source] for feature in features]
        files = {describer: self._file(describer, clip, rate) for describer in describers}
        missing = [describer for describer, file in files.items() if not file.is_file()]
        if missing:
            for describer, arrays in zip(missing, _describe_clip(missing, clip, rate), strict=True):
                with atomic_write(files[describer]) as file:
                    np.savez(file, allow_pickle=False, **arrays)

    def vectors(self, feature: Feature, clip: Clip, rate: float) -> np.ndarray:
        """Return a row for each of `clip.times(rate)` that the video reaches."""
        file = self._file(self._describers[feature.source], clip, rate)
        key = feature.pooling or feature.source
        try:
            return _read(file, key)
        except (FileNotFoundError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            file.unlink(missing_ok=True)
            self.extract([feature], clip, rate)
            return _read(file, key)

    def _file(self, describer: Describer, clip: Clip, rate: float) -> Path:
        if clip.path not in self._fingerprints:
            self._fingerprints[clip.path] = fingerprint(clip.path)
        timing = float(clip.offset), float(clip.length), float(rate)
        key = repr(
            (code_digest(*_DESCRIBING_CODE), describer.identity, self._fingerprints[clip.path], timing)
        )
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"


def _read(file: Path, key: str) -> np.ndarray:
    with open(file, "rb") as stream, np.load(stream, allow_pickle=False) as arrays:
        return arrays[key]


def _describe_clip(describers: list[Describer], clip: Clip, rate: float) -> list[dict[str, np.ndarray]]:
    prepared = (
        [each.prepare(frame) for each in describers] for frame in frames_at(clip.path, clip.times(rate))
    )
    results: list[dict[str, list[np.ndarray]]] = [{} for _ in describers]
    while batch := list(islice(prepared, BATCH_FRAMES)):
        for describer, pictures, result in zip(describers, zip(*batch, strict=True), results, strict=True):
            for key, vectors in describer.describe(list(pictures)).items():
                result.setdefault(key, []).append(vectors.astype(np.float16))
    if not results[0]:
        raise CdvaError(
            f"{clip.path}: no frame to sample at an offset of {clip.offset:g} s; offsets are seconds"
        )
    return [{key: np.concatenate(parts) for key, parts in result.items()} for result in results]
