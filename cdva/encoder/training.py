"""`cdva train`: gathering features from videos and images, and fitting every table to them."""

import json
import logging
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from cdva.descriptor import GAUSSIANS, Box
from cdva.encoder.files import DEFAULT_SETTINGS
from cdva.encoder.samples import render, take_sample
from cdva.encoder.settings import Settings
from cdva.errors import ArgumentError, CdvaError, VideoError, require_path, require_type
from cdva.extras import require_research
from cdva.features.deep import NipFeature
from cdva.features.extractor import sift_points
from cdva.features.fitting import fit_sift_tables, fit_whitening
from cdva.features.tables import SIFT_FILE, whitening_file
from cdva.files import JSON, AnyPath, write_output
from cdva.progress import Progress
from cdva.video import find_media, open_video

PICTURE_AREA = 480 * 270
SECONDS_BETWEEN_PICTURES = 1.0
PICTURES_PER_FILE = 16
VIEWS_PER_PICTURE = 4
MIN_DEEP_VECTORS = 64
MAX_FILES = 2000
MAX_SIFT_VECTORS = 120_000
MIN_SIFT_VECTORS = 10 * GAUSSIANS


def train(
    sources: AnyPath | Iterable[AnyPath],
    folder: AnyPath,
    settings: Settings = DEFAULT_SETTINGS,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    samples: int | None = None,
) -> None:
    """Fit the tables that `settings` need to videos, images or folders of them, into `folder`.

    A table that is already there is kept, since descriptors may depend on it. So one folder can gather
    the tables of several profiles and backbones. `samples` is about how many pictures the network is run on.
    """
    require_research("training")
    require_path("folder", folder)
    folder, files = Path(folder), _files(sources)
    deep, sift = settings.resolved_profile().deep, settings.point().sift
    sift_path = folder / SIFT_FILE
    needs_sift = not sift_path.exists()
    nip = deep if isinstance(deep, NipFeature) and not (folder / whitening_file(deep.name)).exists() else None
    if not needs_sift and not nip:
        raise CdvaError(f"{folder}: already has these tables; name another folder")
    if samples is not None and samples < MIN_DEEP_VECTORS:
        raise ArgumentError("samples", f"must be at least {MIN_DEEP_VECTORS}, not {samples}")

    random = np.random.default_rng(seed)
    chosen = [files[index] for index in sorted(random.permutation(len(files))[:MAX_FILES])]
    points_per_view = (
        2 * MAX_SIFT_VECTORS // (max(len(chosen), 1) * VIEWS_PER_PICTURE * PICTURES_PER_FILE) + 20
    )
    views_per_file = samples and math.ceil(samples / max(len(chosen), 1))
    pooled: list[np.ndarray] = []
    sift_vectors, used = [np.empty((0, 128), np.float32)], []
    for done, source in enumerate(chosen, 1):
        try:
            pictures = _pictures(source, max(PICTURE_AREA, sift.area), random)
        except VideoError as error:
            logging.getLogger("cdva").warning("passed over %s", error)
            continue
        used.append(source.name)
        wanted = _views_to_pool(len(pictures), views_per_file)
        for number, view in enumerate(view for picture in pictures for view in _views(picture, random)):
            if nip and number in wanted:
                pooled.append(nip.pool(view, settings.device))
            if needs_sift:
                sift_vectors.append(random.permutation(sift_points(view, sift).vectors)[:points_per_view])
        if progress:
            progress(done, len(chosen))

    vectors = random.permutation(np.vstack(sift_vectors))[:MAX_SIFT_VECTORS]
    if (nip and len(pooled) < MIN_DEEP_VECTORS) or (needs_sift and len(vectors) < MIN_SIFT_VECTORS):
        raise CdvaError(
            f"too little to train on: {len(used)} readable files; give 2 minutes of video or 100 photos"
        )
    if needs_sift:
        fit_sift_tables(vectors, seed).save(sift_path)
        _record(sift_path, used, seed, len(vectors))
    if nip:
        whitening_path = folder / whitening_file(nip.name)
        fit_whitening(np.array(pooled), nip.dimension, seed).save(whitening_path)
        _record(whitening_path, used, seed, len(pooled))


def _files(sources: AnyPath | Iterable[AnyPath]) -> list[Path]:
    require_type("sources", sources, os.PathLike | Iterable, "a path or a list of paths")
    files = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        require_path("sources", source)
        files += find_media(source) if os.path.isdir(source) else [Path(source)]
    return files


def _views_to_pool(pictures: int, limit: int | None) -> set[int]:
    """Return the numbers of up to `limit` views, spread over the file: whole pictures first, then crops."""
    count = min(limit or pictures * VIEWS_PER_PICTURE, pictures * VIEWS_PER_PICTURE)
    numbers: set[int] = set()
    for view in range(VIEWS_PER_PICTURE):
        taken = min(count - len(numbers), pictures)
        numbers |= {int((i + 0.5) * pictures / taken) * VIEWS_PER_PICTURE + view for i in range(taken)}
    return numbers


def _pictures(source: Path, area: int, random: np.random.Generator) -> list[np.ndarray]:
    """Return an even random choice of a file's pictures, so that long files do not dominate."""
    kept: list[np.ndarray] = []
    box = Box()
    with open_video(source) as video:
        for seen, frame in enumerate(video.frames(SECONDS_BETWEEN_PICTURES)):
            slot = seen if seen < PICTURES_PER_FILE else int(random.integers(seen + 1))
            if slot < PICTURES_PER_FILE:
                box = take_sample(frame, box, cells=1).box
                kept[slot : slot + 1] = [render(frame, box, area)]
    return kept


def _views(picture: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the picture and random crops of it, half of them mirrored, as copies would show it."""
    yield picture
    for _ in range(VIEWS_PER_PICTURE - 1):
        sides = np.ceil(random.uniform(0.4, 0.9) * np.array(picture.shape[:2])).astype(int)
        top, left = random.integers(picture.shape[:2] - sides + 1)
        part = picture[top : top + sides[0], left : left + sides[1]]
        yield cv2.flip(part, 1) if random.random() < 0.5 else part


def _record(table: Path, files: list[str], seed: int, samples: int) -> None:
    with write_output(table.with_suffix(".json"), JSON) as file:
        file.write(json.dumps({"seed": seed, "samples": samples, "files": files}, indent=1).encode() + b"\n")
