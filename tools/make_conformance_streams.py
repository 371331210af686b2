"""Write the conformance streams and their manifest.

    python tools/make_conformance_streams.py [FOLDER]

The expected contents come from the records that were encoded, not from decoding the streams.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cdva.codec import DirectoryEntry, dumps, limits, loads
from cdva.codec.facts import FACTS_EXTENSION, pack_facts
from cdva.codec.fields import open_chunk, pack_chunk, pack_numbers, pack_string
from cdva.codec.metadata import (
    HEADER_TAG,
    POINTER_BYTES,
    TRAILER_TAG,
    frame_trailer,
    pack_header,
    pack_trailer,
)
from cdva.codec.segment import SEGMENT_TAG, encode_blocks, encode_segment, frame_segment, head_of, pack_head
from cdva.descriptor import Block, Box, Descriptor, Facts, SoundRun, Source
from cdva.errors import DescriptorError

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from support.synthetic_descriptors import (  # noqa: E402
    FACTS,
    PICTURE_BLOCKS,
    change,
    make_descriptor,
    make_sound,
    make_track,
    manifest_contents,
)

GLOBAL, DEEP, LOCAL, TRACK, SOUND, COLOUR = range(1, 7)
EXTENSION = pack_numbers(99, 3) + b"new"

# Most hand-made streams are this one with one part replaced.
BASE = make_descriptor(deep_dimension=16, deep_bits=3)
MODEL = BASE.header.model
PAYLOADS = encode_blocks(BASE.segments[0], MODEL)


def payload_of(chunk: bytes, tag: bytes) -> bytes:
    cursor = open_chunk(chunk, tag)
    return cursor.take("the payload", cursor.remaining)


def assemble(
    header: bytes = pack_header(BASE.header),
    payloads: dict[int, bytes] = PAYLOADS,
    head: bytes | None = None,
    head_end: bytes = b"",
    trailer_end: bytes = b"",
    spans_ms: tuple[tuple[int, int], ...] = BASE.trailer.spans_ms,
    **entry_changes: int,
) -> bytes:
    """Frame the parts with good checksums, whatever they hold. `head` is the head's payload."""
    head = head or payload_of(pack_head(head_of(BASE.segments[0], payloads)), SEGMENT_TAG)
    segment = frame_segment(pack_chunk(SEGMENT_TAG, head + head_end), payloads)
    entry = DirectoryEntry(0, BASE.trailer.duration_ms, len(header), len(segment))._replace(**entry_changes)
    fields = payload_of(pack_trailer(replace(BASE.trailer, spans_ms=spans_ms), [entry]), TRAILER_TAG)[
        :-POINTER_BYTES
    ]
    return header + segment + frame_trailer(fields + trailer_end)


def with_facts(descriptor: Descriptor, facts: Facts = FACTS) -> Descriptor:
    return change(descriptor, "trailer.source.facts", lambda _: facts)


def facts_extension(data: bytes) -> bytes:
    return pack_numbers(FACTS_EXTENSION) + pack_string(data)


def valid() -> Iterator[tuple[str, Descriptor]]:
    richness = {1: (8, 32, 6, 4), 16: (20, 40, 7, 12), 64: (30, 64, 8, 20), 256: (40, 128, 8, 30)}
    for profile, (dimension, bits) in {"default": (512, 1), "nip": (512, 1), "tnip": (1024, 8)}.items():
        for point, (points, elements, grid_bits, gaussians) in richness.items():
            descriptor = make_descriptor(
                seed=point + len(profile),
                profile=profile,
                operating_point=point,
                blocks=PICTURE_BLOCKS if profile == "default" else PICTURE_BLOCKS & ~Block.TRACK,
                deep_dimension=dimension,
                deep_bits=bits,
                points=points,
                elements=elements,
                grid_bits=grid_bits,
                gaussians=gaussians,
                variances=point > 16,
            )
            yield f"{profile}-{point}", descriptor
    for block in Block:
        recipe = (
            {"keyframes": 0} if block in Block.TRACK | Block.SOUND else {"keyframes": 6, "representative": 3}
        )
        yield f"only-{block.name.lower()}", make_descriptor(blocks=block, track_shape=(12, 20, 36), **recipe)
    yield "every-block", with_facts(make_descriptor(blocks=Block.ALL, segments=2))
    yield "several-segments", make_descriptor(segments=3)
    yield "first-represents", make_descriptor(representative=0)
    yield "last-represents", make_descriptor(representative=2)
    still = change(make_descriptor(keyframes=1, track_shape=(1, 6, 8)), "segments.0.end_ms", lambda _: 0)
    yield "still-image", replace(still, trailer=replace(still.trailer, duration_ms=0, spans_ms=((0, 0),)))


def unusual_records() -> Iterator[tuple[str, Descriptor]]:
    recipes = {
        "no-segments": {"segments": 0},
        "empty-segment": {"keyframes": 0, "blocks": Block(0)},
        "keyframes-without-features": {"blocks": Block(0)},
        "no-points-or-gaussians": {"points": 0, "gaussians": 0},
        "no-deep-feature": {"blocks": PICTURE_BLOCKS & ~Block.DEEP, "deep_dimension": 0, "deep_bits": 0},
        "identical-keyframes": {"keyframes": 12, "change": 0},
        "unrelated-keyframes": {"change": 1},
        "all-gaussians": {"blocks": Block.GLOBAL, "gaussians": 512, "keyframes": 2},
        "deep-16-bits": {"blocks": Block.DEEP, "deep_dimension": 40, "deep_bits": 16, "keyframes": 4},
        "deep-8192-values": {"blocks": Block.DEEP, "deep_dimension": 8192},
        "one-element": {"blocks": Block.LOCAL, "elements": 1},
        "odd-element-count": {"blocks": Block.LOCAL, "elements": 43},
        "points-share-cells": {"blocks": Block.LOCAL, "grid_bits": 1},
        "track-of-one-cell": {"blocks": Block.TRACK, "track_shape": (20, 1, 1)},
        "track-128-cells-wide": {"blocks": Block.TRACK, "track_shape": (2, 2, 128)},
    }
    for name, recipe in recipes.items():
        yield name, make_descriptor(**recipe)

    rng = np.random.default_rng(1)
    track = BASE.segments[0].tracks[0]
    blank = replace(track, levels=np.zeros((5, 128, 128), np.int16))
    wild = replace(track, levels=rng.integers(-255, 256, (5, 6, 8)), steps=np.array([1, 255, 1, 2, 255]))
    inset = make_track(rng, 1000, (3, 4, 3), Box(100, 200, 900, 1000))
    late = 2**39
    edits = {
        "padded-block": ("segments.0.tracks", (blank,)),
        "track-extremes": ("segments.0.tracks", (wild,)),
        "two-tracks": ("segments.0.tracks", (track, inset)),
        "track-long-gap": ("segments.0.tracks.0.times_ms", np.array([0, 1, late, late + 200, late + 201])),
        "two-views": ("segments.0.keyframes.1.box", Box(10, 20, 1000, 900)),
        "keyframes-share-a-time": ("segments.0.keyframes.1.time_ms", 0),
        "one-keyframe-has-variances": (
            "segments.0.keyframes.0.scfv.variances",
            np.arange(6, dtype=np.uint32),
        ),
        "name-not-utf-8": ("trailer.source.name", "caf\udce9 動画.mp4"),
        "source-is-a-pipe": ("trailer.source", Source("-", 0, 640, 360, b"")),
        "negative-offset": ("trailer.source.offset_ms", -1400),
        "model-variant": ("header.model.variant", "size=224"),
        "model-not-utf-8": ("header.model.backbone", "r\udce9seau"),
        "facts-all-unknown": ("trailer.source.facts", Facts()),
        "two-sound-runs": ("segments.0.sound", (make_sound(rng, 0, 5), make_sound(rng, 321, 1))),
        "sound-outlasts-the-video": ("segments.0.sound", (make_sound(rng, 1000, 40),)),
        "sound-extremes": ("segments.0.sound", (SoundRun(0, 255, rng.choice([0, 255], (9, 16))),)),
        "sound-long-silence": ("segments.0.sound", (SoundRun(0, 2, np.zeros((4000, 16), np.uint8)),)),
    }
    for name, (path, value) in edits.items():
        yield name, change(BASE, path, lambda _, value=value: value)
    three = make_descriptor(segments=3, blocks=Block.DEEP)
    trailer = replace(three.trailer, spans_ms=((0, 2000), (4000, 6000)), damaged=True)
    yield "damaged-source", Descriptor(three.header, three.segments[::2], trailer)
    segment = replace(BASE.segments[0], start_ms=late, end_ms=late + 5)
    yield (
        "very-late-segment",
        Descriptor(BASE.header, (segment,), replace(BASE.trailer, duration_ms=late + 5)),
    )


def unusual_framing() -> Iterator[tuple[str, bytes]]:
    """Streams that our encoder does not write, all with the contents of BASE."""
    header = payload_of(pack_header(BASE.header), HEADER_TAG)
    yield "unknown-block", assemble(payloads={200: b"from the future", **PAYLOADS, 0: b""})
    yield "blocks-reversed", assemble(payloads=dict(reversed(PAYLOADS.items())))
    yield "header-extension", assemble(header=pack_chunk(HEADER_TAG, header + EXTENSION))
    yield "head-extension", assemble(head_end=EXTENSION)
    yield "trailer-extension", assemble(trailer_end=EXTENSION)
    yield "number-not-shortest", assemble(header=pack_chunk(HEADER_TAG, header[:-1] + b"\x90\x80\x00"))
    yield "extension-twice", assemble(trailer_end=EXTENSION * 2)
    not_facts = facts_extension(b"\xff")
    yield (
        "facts-type-outside-the-trailer",
        assemble(header=pack_chunk(HEADER_TAG, header + not_facts), head_end=not_facts),
    )
    good = assemble()
    trailer_at = len(good) - int.from_bytes(good[-8:-4], "little")
    fields = payload_of(good[trailer_at:], TRAILER_TAG)[:-POINTER_BYTES]
    duration = pack_numbers(BASE.trailer.duration_ms)
    flagged = fields.replace(duration + pack_numbers(0), duration + pack_numbers(0x1FE), 1)
    yield "unknown-trailer-flags", good[:trailer_at] + frame_trailer(flagged)


def unusual_facts() -> Iterator[tuple[str, bytes, Descriptor]]:
    facts, known = pack_facts(FACTS), with_facts(BASE)
    yield "facts-with-later-fields", assemble(trailer_end=facts_extension(facts + b"\xff\xff")), known
    yield "facts-twice", assemble(trailer_end=facts_extension(facts) + facts_extension(b"\xff")), known
    flagged = facts_extension(pack_numbers(0, 0, 0, 1, 0, 0, 0xF8, 0, 0, 0, 0, 0, 0))
    yield "unknown-facts-flags", assemble(trailer_end=flagged), with_facts(BASE, Facts())


def with_model(**changes: int) -> bytes:
    return assemble(header=pack_header(replace(BASE.header, model=replace(MODEL, **changes))))


def with_head(*numbers: int) -> bytes:
    """A segment without blocks, whose head holds these numbers after its times."""
    return assemble(payloads={}, head=pack_numbers(0, BASE.trailer.duration_ms, *numbers))


def with_block(block_type: int, payload: bytes) -> bytes:
    return assemble(payloads={block_type: payload})


def garbled(block_type: int, message: str) -> bytes:
    """Change a block's last bytes at random until it has the wanted fault, which no encoder writes."""
    rng, payload = np.random.default_rng(0), PAYLOADS[block_type]
    preamble = {LOCAL: 5, TRACK: 9}.get(block_type, 0)
    for _ in range(100_000):
        kept = int(rng.integers(preamble, len(payload)))
        filler = rng.bytes(300) if rng.random() < 0.8 else bytes(300)
        stream = with_block(block_type, payload[:kept] + rng.bytes(2) + filler)
        try:
            loads(stream)
        except DescriptorError as error:
            if message in str(error):
                return stream
    raise LookupError(f"no garbled block gives '{message}'")


def faulty() -> Iterator[tuple[str, str, str, bytes]]:
    """Yield the name, the kind of fault, a part of our message, and the stream."""
    good, header = assemble(), pack_header(BASE.header)
    trailer_at = len(header) + len(encode_segment(BASE.segments[0], MODEL))

    def flip(offset: int) -> bytes:
        return good[:offset] + bytes([good[offset] ^ 1]) + good[offset:][1:]

    yield "empty", "not-cdva", "the file is empty", b""
    yield "wrong-magic", "not-cdva", "not a CDVA descriptor", b"RIFF" + good[4:]
    yield "version-2", "version", "format version 2", pack_chunk(b"CDVA\2", payload_of(header, HEADER_TAG))
    for place, size in {
        "header": 20,
        "head": len(header) + 12,
        "block": trailer_at - 9,
        "trailer": -1,
    }.items():
        yield f"cut-in-{place}", "cut-off", "cut off", good[:size]
    yield "no-trailer", "cut-off", "cut off", good[:trailer_at]

    view = 0, 0, 0, 0, 320, 180
    one_track = pack_numbers(1, 0, 0, 0, 0, 0)
    damaged = {
        "header-checksum": ("checksum of the header", flip(10)),
        "head-checksum": ("checksum of a segment's head", flip(len(header) + 3)),
        "block-checksum": ("checksum of the track block", flip(trailer_at - 9)),
        "trailer-checksum": ("checksum of the trailer", flip(trailer_at + 5)),
        "bytes-after-trailer": ("bytes follow the trailer", good + b"\0"),
        "two-files-joined": ("does not add up", good + good),
        "wrong-pointer": (
            "pointer is wrong",
            good[:trailer_at]
            + pack_chunk(TRAILER_TAG, payload_of(good[trailer_at:], TRAILER_TAG)[:-1] + b"\1"),
        ),
        "directory-size": ("does not add up", assemble(size=5)),
        "directory-time": ("disagrees with the directory", assemble(end_ms=5)),
        "huge-chunk": ("size of the header", HEADER_TAG + pack_numbers(2**40) + good),
        "long-string": ("length of a name", assemble(header=pack_chunk(HEADER_TAG, pack_numbers(5000) * 9))),
        "number-too-long": ("too long", assemble(head=b"\x80" * 9 + b"\0")),
        "head-lacks-fields": ("is missing", with_head(1, 0, 1)),
        "extension-too-long": ("an extension is missing", assemble(head_end=EXTENSION[:-1])),
        "deep-dimension-too-large": ("deep dimension", with_model(deep_dimension=8193)),
        "deep-bits-too-many": ("deep bit depth", with_model(deep_bits=17)),
        "deep-block-without-dimension": ("no deep feature", with_model(deep_dimension=0)),
        "too-many-keyframes": ("count of keyframes", with_head(limits.MAX_KEYFRAMES + 1)),
        "representative-missing": ("the representative", with_head(1, 1, 1, *view, 0, 0)),
        "view-missing": ("keyframe's view", with_head(2, 0, 2, *view, *view, 0, 2, 0, 0, 0)),
        "empty-box": ("box is empty", with_head(1, 0, 1, 512, 0, 512, 0, 320, 180, 0, 0)),
        "negative-time": ("keyframe's time is -1", with_head(1, 0, 1, *view, 1, 0)),
        "block-type-twice": ("two blocks", with_head(0, 2, 9, 0, 9, 0)),
        "features-without-keyframes": (
            "no keyframes",
            assemble(
                payloads={GLOBAL: b"\0"}, head=pack_numbers(0, BASE.trailer.duration_ms, 0, 1, GLOBAL, 1)
            ),
        ),
        "time-too-late": ("keyframe's time", with_head(1, 0, 1, *view, 2 * (limits.MAX_TIME_MS + 1), 0)),
        "spans-out-of-order": ("a start time", assemble(spans_ms=((1000, 1500), (0, 500)))),
        "load-too-large": (
            "load",
            with_block(TRACK, one_track + pack_numbers(1025, 128, 128) + bytes(17_000)),
        ),
        "too-many-points": ("count of points", with_block(LOCAL, pack_numbers(6, 40, 4097, 0, 0, 0))),
        "too-many-elements": ("count of elements", with_block(LOCAL, pack_numbers(6, 129, 0, 0, 0, 0))),
        "track-too-wide": ("track's width", with_block(TRACK, one_track + pack_numbers(1, 1, 129, 0))),
        "load-beyond-size": ("load", with_block(TRACK, one_track + pack_numbers(1000, 128, 128, 0))),
        "coded-data-missing": ("ends early", with_block(LOCAL, pack_numbers(6, 40, 0, 0, 0))),
        "coded-data-ends-early": ("ends early", with_block(LOCAL, PAYLOADS[LOCAL][:-1])),
        "coded-number-too-long": ("coded number is too long", with_block(DEEP, bytes(40))),
        "unknown-block-checksum": (
            "checksum of the unknown block",
            with_block(200, b"from the future").replace(b"future", b"futurE"),
        ),
        "segment-overruns-its-entry": ("disagrees with the directory", with_head(0, 1, 200, 5000)),
        "colour-without-keyframes": ("no keyframes", with_head(0, 1, COLOUR, 0)),
        "colour-missing": ("colour is missing", with_block(COLOUR, bytes(8))),
        "sound-without-runs": ("count of sound runs", with_block(SOUND, pack_numbers(0, 0))),
        "sound-step-zero": ("sound run's step", with_block(SOUND, pack_numbers(1, 0, 0, 1, 0))),
        "sound-before-zero": ("sound run's time", with_block(SOUND, pack_numbers(1, 1, 8, 1, 0))),
        "sound-load-beyond-size": ("load", with_block(SOUND, pack_numbers(1, 0, 8, 9000, 0))),
        "sound-level-out-of-range": (
            "sound level",
            with_block(SOUND, pack_numbers(1, 0, 8, 1) + b"\x3f" * 9),
        ),
        "facts-cut-short": ("is missing", assemble(trailer_end=facts_extension(pack_facts(FACTS)[:20]))),
        "frame-rate-over-zero": ("denominator", assemble(trailer_end=facts_extension(bytes(13)))),
    }
    garblings = {
        "uniform-value-too-large": (LOCAL, "leaves its interval"),
        "deep-value-out-of-range": (DEEP, "deep value"),
        "parent-missing": (LOCAL, "parent does not exist"),
        "point-outside-grid": (LOCAL, "outside the grid"),
        "points-out-of-order": (LOCAL, "out of order"),
        "track-times-fall": (TRACK, "times do not rise"),
        "track-step-out-of-range": (TRACK, "track's step"),
        "track-level-out-of-range": (TRACK, "track's level"),
    }
    damaged |= {name: (message, garbled(block, message)) for name, (block, message) in garblings.items()}
    for name, (message, stream) in damaged.items():
        yield name, "damaged", message, stream


def entries() -> Iterator[tuple[str, bytes, dict]]:
    for folder, descriptors in (("valid", valid()), ("unusual", unusual_records())):
        for name, descriptor in descriptors:
            yield f"{folder}/{name}", dumps(descriptor), {"contents": manifest_contents(descriptor)}
    for name, stream in unusual_framing():
        yield f"unusual/{name}", stream, {"contents": manifest_contents(BASE)}
    for name, stream, descriptor in unusual_facts():
        yield f"unusual/{name}", stream, {"contents": manifest_contents(descriptor)}
    for name, fault, message, stream in faulty():
        yield f"faulty/{name}", stream, {"fault": fault, "message": message}


def main(folder: Path) -> None:
    lines = []
    for name, stream, expected in entries():
        path = folder / f"{name}.cdva"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(stream)
        lines.append(json.dumps({"file": f"{name}.cdva", **expected}))
    (folder / "manifest.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    print(f"wrote {len(lines)} streams to {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "bitstream")
