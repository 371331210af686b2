"""Make a large library: real descriptors among synthetic ones with their statistics.

    python -m benchmarks.data.make_synthetic_library REFERENCES LIBRARY [--hours N] [--files N]

Each synthetic segment is a real one in disguise. It keeps its donor's length, keyframe times, counts and
changes from one keyframe to the next, but shows nothing that the donor shows.
"""

import argparse
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from cdva.codec import StreamWriter, deep_block, global_block, read
from cdva.codec.segment import BLOCK_TYPES, encode_blocks, frame_segment, head_of, pack_head
from cdva.descriptor import GAUSSIANS, Block, Header, Scfv, Segment, Source, Trailer
from cdva.matching.similarity import DeepSet, scfv_similarities

# Unrelated real videos look alike more often than chance has it. These shares give that tail its weight:
# of the deep bits taken from each of several real keyframes, and of the donor's words kept with noise.
BORROWED_DEEP_SHARES = (0.27, 0.17, 0.14, 0.12, 0.1, 0.1, 0.1)
MEAN_KEPT_WORDS = 0.04
KEPT_WORD_NOISE = 0.22
# A word that comes within so many bits in so many videos shows something generic, such as a blob.
GENERIC_BITS = 6
GENERIC_VIDEOS = 4
# The spread of the logarithm of the videos' lengths.
LENGTH_SPREAD = 0.8
FILES_PER_FOLDER = 500
TAIL_QUANTILES = 0.99, 0.999, 0.9999, 0.99999
TAIL_FILES = 40

_TYPES = {block: number for number, block in BLOCK_TYPES.items()}


class Donor:
    """A real segment. The blocks that the index never reads are disguised and coded once."""

    def __init__(self, segment: Segment, header: Header, random: np.random.Generator) -> None:
        self.model = header.model
        self.payloads = encode_blocks(_disguised(segment, random), self.model)
        self.head = head_of(segment, self.payloads)
        self.deep = np.stack([keyframe.deep for keyframe in segment.keyframes])
        vectors = [keyframe.scfv for keyframe in segment.keyframes]
        self.counts = [len(vector.components) for vector in vectors]
        self.owners = np.repeat(np.arange(len(vectors)), self.counts)
        self.components = np.concatenate([vector.components for vector in vectors])
        self.words = np.concatenate([vector.means for vector in vectors])
        self.generic = np.zeros(GAUSSIANS, bool)

    def coded(self, start_ms: int, stock: "Stock", random: np.random.Generator) -> bytes:
        """Return a new segment's bytes."""
        head = self.head
        deep = self.deep ^ self.deep[head.representative] ^ stock.deep_mixture(random)
        payloads = self.payloads | {
            _TYPES[Block.GLOBAL]: global_block.encode(self._scfv(stock, random), head.representative),
            _TYPES[Block.DEEP]: deep_block.encode(deep, head.representative, self.model),
        }
        shift = start_ms - head.start_ms
        head = head._replace(
            start_ms=start_ms,
            end_ms=head.end_ms + shift,
            frames=[(max(time_ms + shift, 0), box, size) for time_ms, box, size in head.frames],
            block_sizes={number: len(payload) for number, payload in payloads.items()},
        )
        return frame_segment(pack_head(head), payloads)

    def _scfv(self, stock: "Stock", random: np.random.Generator) -> list[Scfv]:
        stays = self.generic | (random.random(GAUSSIANS) < random.exponential(MEAN_KEPT_WORDS))
        first = random.integers(len(stock.noise) - GAUSSIANS)
        masks = np.where(
            stays, stock.noise[first : first + GAUSSIANS], random.integers(1 << 32, size=GAUSSIANS)
        )
        masks[self.generic] = 0
        components = stock.renaming(stays, random)[self.components]
        order = np.argsort(self.owners * GAUSSIANS + components)
        components, words = components[order], (self.words ^ masks[self.components])[order]
        ends = np.cumsum(self.counts).tolist()
        return [Scfv(components[a:b], words[a:b]) for a, b in zip([0, *ends], ends, strict=False)]


class Stock:
    """All donors, and the random material that they share."""

    def __init__(self, paths: list[Path]) -> None:
        random = np.random.default_rng(0)
        descriptors = [read(path) for path in paths]
        self.header = descriptors[0].header
        segments = [(video, s) for video, d in enumerate(descriptors) for s in d.segments if s.keyframes]
        self.donors = [Donor(segment, self.header, random) for _, segment in segments]
        self._mark_generic(np.array([video for video, _ in segments]))
        self._deep = np.concatenate([donor.deep for donor in self.donors])
        uses = np.bincount(np.concatenate([donor.components for donor in self.donors]), minlength=GAUSSIANS)
        self._by_use = np.argsort(uses, kind="stable")
        flips = random.random((1 << 16, 32)) < KEPT_WORD_NOISE
        self.noise = np.packbits(flips, axis=1).view(np.uint32).ravel()

    def _mark_generic(self, videos: np.ndarray) -> None:
        components = np.concatenate([donor.components for donor in self.donors])
        words = np.concatenate([donor.words for donor in self.donors])
        donors = np.repeat(np.arange(len(videos)), [len(donor.words) for donor in self.donors])
        for gaussian in range(GAUSSIANS):
            ours, holders = words[components == gaussian], donors[components == gaussian]
            for word, holder in zip(ours, holders, strict=True):
                alike = holders[np.bitwise_count(ours ^ word) <= GENERIC_BITS]
                if len(alike) >= GENERIC_VIDEOS and len(set(videos[alike])) >= GENERIC_VIDEOS:
                    self.donors[holder].generic[gaussian] = True

    def deep_mixture(self, random: np.random.Generator) -> np.ndarray:
        count, dimension = self._deep.shape
        lenders = random.integers(count, size=len(BORROWED_DEEP_SHARES))
        choices = np.cumsum(BORROWED_DEEP_SHARES)[:-1].searchsorted(random.random(dimension))
        return self._deep[lenders[choices], np.arange(dimension)]

    def renaming(self, stays: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return each Gaussian's new number: its own if it `stays`, else that of one about as much used."""
        moving = self._by_use[~stays[self._by_use]]
        renamed = np.arange(GAUSSIANS)
        renamed[moving] = moving[np.argsort(np.arange(len(moving)) // 64 + random.random(len(moving)))]
        return renamed


def _disguised(segment: Segment, random: np.random.Generator) -> Segment:
    """Shuffle the elements of the local features, and make the tracks negative with their halves swapped."""
    order = random.permutation(segment.keyframes[0].local.levels.shape[1])
    keyframes = [
        replace(k, local=replace(k.local, levels=k.local.levels[:, order])) for k in segment.keyframes
    ]
    tracks = [replace(t, levels=-np.roll(t.levels, t.levels.shape[2] // 2, axis=2)) for t in segment.tracks]
    return replace(segment, keyframes=tuple(keyframes), tracks=tuple(tracks))


def synthesise(stock: Stock, number: int, mean_seconds: float) -> bytes:
    """Return one descriptor, which depends on its number and not on the library's size."""
    random = np.random.default_rng([1, number])
    wanted_ms = 1000 * mean_seconds * random.lognormal(-(LENGTH_SPREAD**2) / 2, LENGTH_SPREAD)
    file = io.BytesIO()
    writer, end_ms = StreamWriter(file, stock.header), 0
    while end_ms < wanted_ms:
        donor = stock.donors[random.integers(len(stock.donors))]
        writer.write(donor.coded(end_ms, stock, random))
        end_ms += donor.head.end_ms - donor.head.start_ms
    source = Source(f"synthetic-{number:06}.mp4", end_ms * 100, 640, 360, random.bytes(16))
    writer.finish(Trailer(source, end_ms, ((0, end_ms),)))
    return file.getvalue()


def print_tails(real: list[Path], synthetic: list[Path]) -> None:
    """Print how alike real keyframes are to those of other real videos, and to synthetic ones."""
    descriptors = [read(path, Block.GLOBAL | Block.DEEP) for path in real]
    model, ours = descriptors[0].header.model, [k for d in descriptors for k in d.keyframes]
    videos = np.repeat(np.arange(len(real)), [len(d.keyframes) for d in descriptors])
    made = [keyframe for path in synthetic for keyframe in read(path, Block.GLOBAL | Block.DEEP).keyframes]
    print("similarity at the quantiles", *TAIL_QUANTILES)
    for kind, theirs, pairs in (("real", ours, videos[:, None] != videos), ("synthetic", made, ...)):
        deep = DeepSet(ours, model).similarities(DeepSet(theirs, model))
        for feature, values in (("deep", deep), ("SCFV", scfv_similarities(ours, theirs))):
            print(kind, feature, *np.quantile(values[pairs], TAIL_QUANTILES).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("references", type=Path, help="a folder of real descriptors of the default profile")
    parser.add_argument("library", type=Path, help="the folder to fill; files already there are kept")
    parser.add_argument("--hours", type=float, default=1000)
    parser.add_argument("--files", type=int, default=20_000, help="the count of synthetic descriptors")
    options = parser.parse_args()

    references = sorted(options.references.rglob("*.cdva"))
    stock = Stock(references)
    real = options.library / "real"
    if not real.exists():
        shutil.copytree(options.references, real, ignore=shutil.ignore_patterns(".*"))
    for number in range(options.files):
        path = options.library / "synthetic" / f"{number // FILES_PER_FOLDER:03}" / f"{number:06}.mp4.cdva"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            partial.write_bytes(synthesise(stock, number, options.hours * 3600 / options.files))
            partial.replace(path)
    print_tails(references, sorted((options.library / "synthetic").rglob("*.cdva"))[:TAIL_FILES])


if __name__ == "__main__":
    main()
