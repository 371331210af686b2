"""Decoding returns exactly what was encoded, and the coding pays."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.synthetic_descriptors import make_descriptor

from cdva.codec import DescriptorFile, StreamWriter, dumps, encode_segment, loads, read, trailer_size
from cdva.codec.limits import MAX_TIME_MS
from cdva.descriptor import Block, Box, Keyframe, Segment, Source, Track, Trailer

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
times = st.integers(0, 20_000) | st.integers(0, MAX_TIME_MS)
sides = st.lists(st.integers(0, 1024), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda x, y: Box(x[0], y[0], x[1], y[1]), sides, sides)
sizes = st.tuples(st.integers(1, 65535), st.integers(1, 65535))


def with_segment(segment):
    return replace(make_descriptor(segments=0), segments=(segment,))


@seeded
@given(
    st.builds(
        make_descriptor,
        seed=st.integers(0, 2**32),
        blocks=st.integers(0, Block.ALL.value).map(Block) | st.just(Block.ALL),
        segments=st.integers(0, 2),
        keyframes=st.integers(0, 6),
        representative=st.integers(0, 5),
        change=st.sampled_from([0, 0.05, 0.3, 1]),
        gaussians=st.integers(0, 512),
        variances=st.booleans(),
        deep_dimension=st.integers(1, 8192),
        deep_bits=st.integers(1, 16),
        points=st.integers(0, 200),
        elements=st.integers(1, 128),
        grid_bits=st.integers(1, 8),
        track_shape=st.tuples(st.integers(1, 6), st.integers(1, 128), st.integers(1, 128)),
    )
)
def test_features_round_trip(descriptor):
    assert loads(dumps(descriptor)) == descriptor


@seeded
@given(st.lists(times, min_size=1, max_size=6, unique=True), boxes, st.integers(0, 255), st.integers(0, 99))
def test_wild_tracks_round_trip(times_ms, box, reach, seed):
    rng = np.random.default_rng(seed)
    shape = len(times_ms), *rng.integers(1, 20, 2)
    steps = rng.choice(np.array([1, 2, 100, 255], np.uint8), len(times_ms))
    track = Track(box, np.array(sorted(times_ms)), steps, rng.integers(-reach, reach + 1, shape, np.int16))
    descriptor = with_segment(Segment(1000, 2000, (), 0, (track, track)))
    assert loads(dumps(descriptor)) == descriptor


@seeded
@given(st.lists(st.tuples(times, boxes, sizes), max_size=5), times)
def test_keyframe_times_and_boxes_round_trip(frames, start_ms):
    keyframes = tuple(Keyframe(*frame, None, None, None) for frame in sorted(frames * 2))
    descriptor = with_segment(Segment(start_ms, MAX_TIME_MS, keyframes, 0, ()))
    assert loads(dumps(descriptor)) == descriptor


@seeded
@given(st.binary(max_size=200), st.integers(-(2**50), 2**50), st.lists(times, max_size=300), st.booleans())
def test_trailers_round_trip_within_their_bound(name, offset_ms, cuts, damaged):
    cuts = sorted(cuts)
    spans = tuple(zip(cuts[::2], cuts[1::2], strict=False))
    source = Source(name.decode("utf-8", "surrogateescape"), 2**50, 7680, 4320, name[:32], offset_ms)
    trailer = Trailer(source, max(cuts, default=0), spans, damaged)
    header, file = make_descriptor(segments=0).header, io.BytesIO()
    writer = StreamWriter(file, header)
    for span in spans:
        writer.write(encode_segment(Segment(*span, (), 0, ()), header.model))
    before = writer.size
    writer.finish(trailer)
    assert writer.size == file.tell()
    assert 0 <= trailer_size(trailer, len(spans)) - (writer.size - before) <= 5 + 13 * len(spans)
    assert loads(file.getvalue()).trailer == trailer


def test_keyframes_may_differ_in_their_counts():
    recipes = [{"points": n, "gaussians": n, "variances": n == 7} for n in (30, 0, 7, 30, 0)]
    keyframes = tuple(make_descriptor(**recipe).keyframes[0] for recipe in recipes)
    for representative in range(len(keyframes)):
        descriptor = with_segment(Segment(0, 1, keyframes, representative, ()))
        assert loads(dumps(descriptor)) == descriptor


def test_decoded_arrays_have_the_documented_types():
    (segment,) = loads(dumps(make_descriptor(variances=True))).segments
    scfv, local, (track,) = segment.keyframes[0].scfv, segment.keyframes[0].local, segment.tracks
    assert (scfv.components.dtype, scfv.means.dtype, scfv.variances.dtype) == ("u2", "u4", "u4")
    assert (segment.keyframes[0].deep.dtype, local.points.dtype, local.levels.dtype) == ("u2", "u1", "i1")
    assert (track.times_ms.dtype, track.steps.dtype, track.levels.dtype) == ("i8", "u1", "i2")


@pytest.mark.parametrize("block", [Block.GLOBAL, Block.DEEP, Block.LOCAL])
def test_similar_keyframes_cost_less_than_unrelated_ones(block):
    recipe = {"blocks": block, "keyframes": 10, "points": 100, "gaussians": 40}
    similar, unrelated = (len(dumps(make_descriptor(change=change, **recipe))) for change in (0.05, 1))
    assert similar < 0.55 * unrelated


def test_unrelated_points_cost_little_more_than_their_entropy():
    size = len(dumps(make_descriptor(blocks=Block.LOCAL, keyframes=10, points=100, change=1)))
    bits_per_point = 40 * np.log2(3) + 3 + 4 + np.log2(np.e * 64 * 64 / 100)
    assert size < 1.03 * 1000 * bits_per_point / 8


def test_the_track_filter_learns_a_pan():
    (segment,) = make_descriptor(blocks=Block.TRACK, track_shape=(50, 20, 36)).segments
    scene = np.random.default_rng(0).integers(-5, 6, (20, 86), np.int16)
    pan = np.stack([scene[:, shift : shift + 36] for shift in range(50)])
    track = replace(segment.tracks[0], steps=np.full(50, 4, np.uint8), levels=np.diff(pan, axis=0, prepend=0))
    assert 8 * len(dumps(with_segment(replace(segment, tracks=(track,))))) < 1.5 * pan.size


def test_framing_is_small(tmp_path):
    (tmp_path / "a.cdva").write_bytes(dumps(make_descriptor(keyframes=1)))
    with DescriptorFile(tmp_path / "a.cdva") as file:
        (entry,) = file.directory
        assert file.size - entry.size < 120
        assert entry.size - sum(file.block_sizes(0).values()) < 50


@pytest.mark.parametrize("blocks", [Block(0), *Block, Block.GLOBAL | Block.DEEP])
def test_only_the_blocks_asked_for_are_read(tmp_path, blocks):
    descriptor = make_descriptor()
    (tmp_path / "a.cdva").write_bytes(dumps(descriptor))
    (whole,), (part,) = descriptor.segments, read(tmp_path / "a.cdva", blocks).segments
    fields = {Block.GLOBAL: "scfv", Block.DEEP: "deep", Block.LOCAL: "local"}
    unread = {field: None for block, field in fields.items() if block not in blocks}
    assert part.keyframes == tuple(replace(keyframe, **unread) for keyframe in whole.keyframes)
    assert part.tracks == (whole.tracks if Block.TRACK in blocks else ())


def test_threads_share_a_file(tmp_path):
    descriptor = make_descriptor(segments=20)
    (tmp_path / "a.cdva").write_bytes(dumps(descriptor))
    with DescriptorFile(tmp_path / "a.cdva") as file, ThreadPoolExecutor(4) as pool:
        assert [entry.start_ms for entry in file.directory] == list(range(0, 40_000, 2000))
        assert tuple(pool.map(file.segment, range(20))) == descriptor.segments


def test_reading_no_blocks_does_not_import_numba(tmp_path):
    (tmp_path / "a.cdva").write_bytes(dumps(make_descriptor()))
    script = "import sys, cdva.codec as c; print(len(c.read('a.cdva', c.reader.Block(0)).keyframes), end=' ')"
    script += "; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "3 False\n"
