"""The worked example in spec/ is a true one."""

import re
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
from support import ROOT
from support.synthetic_descriptors import make_sound

from cdva.codec import loads, sound_block
from cdva.descriptor import (
    Box,
    Descriptor,
    Header,
    Keyframe,
    LocalFeatures,
    Model,
    Scfv,
    Segment,
    Source,
    Track,
    Trailer,
)

SPEC = ROOT / "spec"
PAGE = (SPEC / "example.md").read_text()


def stream_on(text):
    rows = re.findall(r"^\| (\d+) \| `([0-9a-f ]+)` \|", text, re.MULTILINE)
    return [(int(offset), bytes.fromhex(digits)) for offset, digits in rows]


def keyframe(time_ms, word, deep, point, levels):
    scfv = Scfv(np.array([3]), np.array([word]))
    local = LocalFeatures(6, np.array([point]), np.array([levels]))
    return Keyframe(time_ms, Box(), (64, 48), scfv, np.array(deep), local)


def procedures_on(text):
    return "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def printed_decoder(coded):
    procedures = procedures_on((SPEC / "coder.md").read_text())
    decoder = {"next_byte": iter(coded + bytes(3)).__next__, "require": bool}
    exec(re.sub(r"^(def .*\n)", r"\1    global R, V\n", procedures, flags=re.MULTILINE), decoder)
    decoder["start"]()
    return decoder


def fresh_context():
    return SimpleNamespace(p=32768, n=0)


def test_the_bytes_decode_as_the_page_says():
    data = b""
    for offset, field in stream_on(PAGE):
        assert offset == len(data)
        data += field
    assert f"These {len(data)} bytes" in PAGE
    keyframes = (
        keyframe(0, 0x12345678, [1, 0, 1, 1], [5, 2, 1, 4], [1, 0, -1, 0]),
        keyframe(500, 0x12345679, [1, 0, 0, 1], [6, 2, 1, 4], [1, 0, -1, 1]),
    )
    track = Track(Box(), np.array([0, 200]), np.array([8, 2]), np.array([[[3, 4]], [[0, -1]]]))
    assert track.pictures().ravel().tolist() == [152, 160, 152, 158]
    assert loads(data) == Descriptor(
        Header(Model("default", "net", "t1", 4, 1), 16),
        (Segment(0, 1000, keyframes, 0, (track,)),),
        Trailer(Source("a.mp4", 5000, 64, 48, b"\xab\xcd"), 1000, ((0, 1000),)),
    )


def test_the_coder_as_printed_gives_the_printed_trace():
    """Runs the procedures of coder.md themselves on the example's deep block."""
    _, coded = stream_on(PAGE.partition("## Deep block")[2])[0]
    decoder = printed_decoder(coded)
    contexts = [fresh_context() for _ in range(2)]
    rows = re.findall(r"^\| `flip\[(\d)\]` \| (.*) \|$", PAGE, re.MULTILINE)
    assert len(rows) == 8
    for index, printed in rows:
        context = contexts[int(index)]
        state = [context.p, decoder["R"], decoder["V"], decoder["R"] * context.p >> 16]
        assert [*state, decoder["bit"](context)] == [int(number) for number in printed.split(" | ")]


def test_the_sound_block_as_printed_decodes_what_the_encoder_writes():
    def family():
        exponent, mantissa = defaultdict(fresh_context), defaultdict(fresh_context)
        return SimpleNamespace(
            nonzero=fresh_context(), negative=fresh_context(), exponent=exponent, mantissa=mantissa
        )

    rng = np.random.default_rng(0)
    runs = make_sound(rng, 1010, 30), make_sound(rng, 3400, 4)
    payload = sound_block.encode(runs, 1000)
    assert list(payload[:7]) == [2, 2 * 10, 8, 30, 3400 - (1010 + 29 * 80 + 1), 8, 4]
    decoder = printed_decoder(payload[7:])
    decoder["sound"] = defaultdict(family)
    exec(procedures_on((SPEC / "blocks.md").read_text().partition("## Sound block")[2]), decoder)
    assert [decoder["read_run"](len(run.levels)) for run in runs] == [run.levels.tolist() for run in runs]
