"""A dataset from plain videos: aligned copies with the transforms of STVD's test set D."""

import hashlib
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from cdva.analysis.characterization.dataset import MIN_REFERENCES, Clip, Dataset, Reference, divide
from cdva.analysis.characterization.sampling import frames_at
from cdva.errors import CdvaError, VideoError
from cdva.files import usable_cores
from cdva.progress import Progress
from cdva.video import VideoWriter, find_media, fingerprint, open_video

WIDTH, HEIGHT = 192, 144
FRAME_RATE = 30
BIT_RATE = 28_000
# x264 starves its first frames at this bit rate, which would make them every reference's worst.
LEAD_IN_SECONDS = 2
MAX_COPIES = 100
SMALLEST_SHARE = 0.6
# One negative for training and one for testing.
MIN_VIDEOS = MIN_REFERENCES + 2


@dataclass(frozen=True, slots=True)
class Transform:
    """A mirror, then quarter turns, then a squeeze to `width` by `height` between black borders."""

    mirrored: bool
    turns: int
    width: int
    height: int

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Transform":
        """Borders are absent, at the sides, or above and below, each as often."""
        share = random.uniform(SMALLEST_SHARE, 0.9)
        across, down = ((1, 1), (share, 1), (1, share))[random.integers(3)]
        return cls(
            bool(random.integers(2)), int(random.integers(4)), round(WIDTH * across), round(HEIGHT * down)
        )

    def apply(self, rgb: np.ndarray) -> np.ndarray:
        turned = cv2.flip(rgb, 1) if self.mirrored else rgb
        if self.turns:
            rotations = cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE
            turned = cv2.rotate(turned, rotations[self.turns - 1])
        canvas = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        top, left = (HEIGHT - self.height) // 2, (WIDTH - self.width) // 2
        # Bilinear is enough, as the picture comes at no more than twice the size.
        canvas[top : top + self.height, left : left + self.width] = cv2.resize(
            turned, (self.width, self.height)
        )
        return canvas


def distinct_transforms(count: int, random: np.random.Generator) -> list[Transform]:
    """Equal transforms would give identical copies, which any feature matches."""
    transforms: list[Transform] = []
    while len(transforms) < count:
        if (transform := Transform.draw(random)) not in transforms:
            transforms.append(transform)
    return transforms


def make_dataset(
    source: Path, folder: Path, copies: int, segment: float, seed: int, progress: Progress
) -> Dataset:
    """Make 60% of the videos references, and the others negatives. Copies that are in `folder` are reused.

    Negatives are transformed too, or else borders and coding noise would tell them from copies.
    """
    videos, notes = _usable_videos(source)
    if len(videos) < MIN_VIDEOS:
        skipped = f" ({len(notes)} passed over, such as: {notes[0]})" if notes else ""
        raise CdvaError(
            f"{source}: too little input: {MIN_VIDEOS} different videos are needed, "
            f"and it holds {len(videos)}{skipped}"
        )
    # Drawn from the content, so that renaming or adding videos leaves the others' copies in the cache.
    draws = {path: hashlib.sha256(f"{seed}:".encode() + content).digest() for content, path in videos.items()}
    shuffled = sorted(draws, key=draws.__getitem__)
    originals = set(divide(shuffled)[0])

    def copy(path: Path) -> tuple[Clip, ...]:
        if path in originals:
            return _copy(Clip(path, length=segment), draws[path], copies, folder)
        return _copy(Clip(path), draws[path], 1, folder)

    references = []
    negatives: list[Clip] = []
    with ThreadPoolExecutor(usable_cores()) as threads, closing(threads.map(copy, shuffled)) as made:  # type: ignore[type-var]
        for done, path in enumerate(shuffled):
            progress(done, len(draws))
            if path in originals:
                references.append(Reference(path.relative_to(source).as_posix(), next(made)))
            else:
                negatives += next(made)
    description = f"{copies} copies of each reference, made from the folder {source.resolve().name}"
    return Dataset(description, tuple(references), tuple(negatives), notes=tuple(notes))


def _usable_videos(source: Path) -> tuple[dict[bytes, Path], list[str]]:
    """Return the videos by fingerprint, and why the other files are left out."""
    videos: dict[bytes, Path] = {}
    notes = []
    for path in find_media(source):
        try:
            with open_video(path) as video:
                moves = len(list(islice(video.frames(interval=None), 2))) > 1
        except VideoError as error:
            notes.append(f"left out {error}")
            continue
        if not moves:
            notes.append(f"left out {path}: a still picture")
        elif (first := videos.setdefault(fingerprint(path), path)) != path:
            notes.append(f"left out {path}: the same file as {first}")
    return videos, notes


def _copy(original: Clip, draw: bytes, count: int, folder: Path) -> tuple[Clip, ...]:
    transforms = {}
    for transform in distinct_transforms(count, np.random.default_rng(int.from_bytes(draw))):
        key = repr((draw, transform, float(original.length), FRAME_RATE, BIT_RATE, LEAD_IN_SECONDS))
        transforms[folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.mp4"] = transform
    if missing := {path: transform for path, transform in transforms.items() if not path.is_file()}:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            _write(original, {Path(scratch, path.name): transform for path, transform in missing.items()})
            for path in missing:
                Path(scratch, path.name).replace(path)
    return tuple(Clip(path, LEAD_IN_SECONDS) for path in transforms)


def _with_lead_in(pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Play the opening backwards first, so that the picture moves on without a cut."""
    count = LEAD_IN_SECONDS * FRAME_RATE
    opening = list(islice(pictures, count + 1))
    yield from (opening[min(position, len(opening) - 1)] for position in range(count, 0, -1))
    yield from opening
    yield from pictures


def _write(original: Clip, transforms: dict[Path, Transform]) -> None:
    with ExitStack() as stack:
        writers = {
            stack.enter_context(VideoWriter(path, WIDTH, HEIGHT, FRAME_RATE, BIT_RATE)): transform
            for path, transform in transforms.items()
        }
        frames = frames_at(original.path, original.times(FRAME_RATE))
        for square in _with_lead_in(frame.rgb(WIDTH, WIDTH) for frame in frames):
            for writer, transform in writers.items():
                writer.write(transform.apply(square))
