"""Broken files raise one line, and records that the format cannot hold are never written."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.synthetic_descriptors import change, make_descriptor

from cdva.codec import DescriptorFile, dumps, encode_segment, loads, read, recover
from cdva.codec.fields import FormatError
from cdva.codec.segment import BLOCK_TYPES, decode_segment, encode_blocks, head_of
from cdva.descriptor import Block, Box
from cdva.errors import DescriptorError

DESCRIPTOR = make_descriptor(segments=3, points=3, gaussians=2, deep_dimension=32, track_shape=(2, 3, 4))


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "clip.mp4.cdva"
    path.write_bytes(dumps(DESCRIPTOR))
    with DescriptorFile(path) as file:
        return path, path.read_bytes(), file.directory


def flipped(data, offset, mask=1):
    return data[:offset] + bytes([data[offset] ^ mask]) + data[offset + 1 :]


@pytest.mark.parametrize("mask", [0x01, 0x80, 0xFF])
def test_every_changed_byte_is_noticed(mask):
    data = dumps(DESCRIPTOR)
    for offset in range(len(data)):
        with pytest.raises(DescriptorError, match=r"\Aa\.cdva: [^\n]+\Z"):
            loads(flipped(data, offset, mask), "a.cdva")


def test_every_truncation_is_called_one_and_keeps_its_whole_segments(stored):
    path, data, directory = stored
    for size in range(1, directory[0].offset):
        with pytest.raises(DescriptorError, match="cut off inside its header"):
            loads(data[:size])
    for size in range(directory[0].offset, len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(DescriptorError, match=r"cut off; `cdva inspect FILE --recover OUT`"):
            read(path)
        whole = sum(entry.offset + entry.size <= size for entry in directory)
        saved = recover(path)
        assert saved.segments == DESCRIPTOR.segments[:whole]
        assert saved.trailer.damaged
        assert saved.trailer.source.name == "clip.mp4"
        assert saved.trailer.duration_ms == 2000 * whole
        assert saved.trailer.spans_ms == (((0, 2000 * whole),) if whole else ())


def test_recovery_steps_over_a_damaged_segment(stored):
    path, data, directory = stored
    assert recover(path) == DESCRIPTOR
    path.write_bytes(flipped(data, directory[1].offset + 1))
    saved = recover(path)
    assert saved.segments == DESCRIPTOR.segments[::2]
    assert saved.trailer == replace(DESCRIPTOR.trailer, spans_ms=((0, 2000), (4000, 6000)), damaged=True)


def test_damage_to_one_block_leaves_the_others_readable(stored):
    path, data, directory = stored
    path.write_bytes(flipped(data, directory[1].offset - 6))
    assert read(path, ~Block.TRACK).keyframes == DESCRIPTOR.keyframes
    with pytest.raises(DescriptorError, match="segment 0: wrong checksum of the track block"):
        read(path, Block.TRACK)


@pytest.mark.parametrize("reader", [read, recover])
@pytest.mark.parametrize("name", ["missing.cdva", "."])
def test_what_cannot_be_opened_is_named(tmp_path, reader, name):
    with pytest.raises(DescriptorError) as error:
        reader(tmp_path / name)
    assert str(error.value).startswith(f"{Path(tmp_path, name)}: ")


@pytest.mark.parametrize("block_type", BLOCK_TYPES)
def test_garbage_behind_a_good_checksum_is_refused_or_decodes_to_legal_records(block_type):
    descriptor = make_descriptor(deep_bits=3, variances=True, blocks=Block.ALL)
    (segment,), model = descriptor.segments, descriptor.header.model
    payloads, rng = encode_blocks(segment, model), np.random.default_rng(block_type)
    refused = 0
    for offset in range(len(payloads[block_type])):
        garbage = flipped(payloads[block_type], offset, int(rng.integers(1, 256)))
        try:
            decoded = decode_segment(head_of(segment, payloads), {BLOCK_TYPES[block_type]: garbage}, model)
        except FormatError:
            refused += 1
        else:
            assert loads(dumps(replace(descriptor, segments=(decoded,)))).segments == (decoded,)
    assert refused or BLOCK_TYPES[block_type] is Block.COLOUR, "any bytes are colours"


@pytest.mark.parametrize(
    ("path", "function", "message"),
    [
        ("end_ms", lambda _: -1, "outside 0"),
        ("representative", lambda _: 3, "representative is 3"),
        ("keyframes", lambda frames: frames[::-1], "step in time"),
        ("keyframes.0.box", lambda _: Box(5, 0, 5, 9), "box is empty"),
        ("keyframes.0.deep", lambda _: None, "only some keyframes"),
        ("keyframes.0.deep", lambda values: values + 1, r"within 0\.\.1"),
        ("keyframes.0.scfv.components", lambda values: values[::-1], "must rise"),
        ("keyframes.0.scfv.means", lambda values: values[1:], "shape"),
        ("keyframes.0.local.points", lambda values: values[::-1], "sorted"),
        ("keyframes.0.local.points", lambda values: values | 8, "out of range"),
        ("keyframes.0.local.levels", lambda values: values * 2, r"within -1\.\.1"),
        ("keyframes.0.local.levels", lambda values: values[:, 1:], "share one grid"),
        ("tracks.0.times_ms", lambda values: values * 0, "do not rise"),
        ("tracks.0.steps", lambda values: values * 0, r"within 1\.\.255"),
        ("tracks.0.levels", lambda values: values + 300, r"within -255\.\.255"),
        ("tracks.0.levels", lambda values: values / 2, "must be integers"),
    ],
)
def test_illegal_records_are_refused(path, function, message):
    with pytest.raises(ValueError, match=message):
        encode_segment(change(DESCRIPTOR.segments[0], path, function), DESCRIPTOR.header.model)


def test_segments_out_of_order_are_refused():
    with pytest.raises(ValueError, match="start time"):
        dumps(replace(DESCRIPTOR, segments=DESCRIPTOR.segments[::-1]))
