"""Draw three videos, cut a mirrored and cropped excerpt from one, and find where it came from."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import cdva
from cdva.video import VideoWriter

WIDTH, HEIGHT, RATE = 320, 180, 25


def draw(seed: int, seconds: int = 8) -> list[np.ndarray]:
    """Return RGB frames of coloured discs that drift about."""
    random = np.random.default_rng(seed)
    places, speeds = random.uniform(0, (WIDTH, HEIGHT), (150, 2)), random.normal(0, 6, (150, 2))
    radii, colours = random.integers(3, 20, 150).tolist(), random.integers(0, 256, (150, 3)).tolist()
    frames = [np.full((HEIGHT, WIDTH, 3), 90, np.uint8) for _ in range(seconds * RATE)]
    for number, frame in enumerate(frames):
        centres = (places + speeds * number / RATE).astype(int).tolist()
        for centre, radius, colour in zip(centres, radii, colours, strict=True):
            cv2.circle(frame, centre, radius, colour, cv2.FILLED, cv2.LINE_AA)
    return frames


def save(frames: list[np.ndarray], path: Path) -> None:
    with VideoWriter(path, WIDTH, HEIGHT, RATE) as writer:
        for frame in frames:
            writer.write(frame)


with tempfile.TemporaryDirectory() as work:
    videos, db, clip = Path(work, "videos"), Path(work, "db"), Path(work, "clip.mp4")
    videos.mkdir()
    for seed, name in enumerate(["first", "second", "third"]):
        save(draw(seed), videos / f"{name}.mp4")
    excerpt = draw(1)[2 * RATE : 6 * RATE]
    save([cv2.resize(frame[18:-18, 32:-32][:, ::-1], (WIDTH, HEIGHT)) for frame in excerpt], clip)

    cdva.Batch(workers=1).encode([videos], db)
    for match in cdva.match(clip, db):
        changes = ", ".join(difference.kind for difference in match.differences)
        print(f"the clip is {match.relation} in {Path(match.reference_video).name}: {changes}")
        for s in match.segments:
            print(
                f"{s.query_start:.1f}-{s.query_end:.1f} s = {s.reference_start:.1f}-{s.reference_end:.1f} s"
            )
