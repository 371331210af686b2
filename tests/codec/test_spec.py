"""The worked example in spec/ is a true one."""

import re
from types import SimpleNamespace

import numpy as np
from support import ROOT

from cdva.codec import loads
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
    procedures = "".join(re.findall(r"```python\n(.*?)```", (SPEC / "coder.md").read_text(), re.DOTALL))
    _, coded = stream_on(PAGE.partition("## Deep block")[2])[0]
    decoder = {"next_byte": iter(coded + bytes(3)).__next__}
    exec(re.sub(r"^(def .*\n)", r"\1    global R, V\n", procedures, flags=re.MULTILINE), decoder)
    decoder["start"]()
    contexts = [SimpleNamespace(p=32768, n=0) for _ in range(2)]
    rows = re.findall(r"^\| `flip\[(\d)\]` \| (.*) \|$", PAGE, re.MULTILINE)
    assert len(rows) == 8
    for index, printed in rows:
        context = contexts[int(index)]
        state = [context.p, decoder["R"], decoder["V"], decoder["R"] * context.p >> 16]
        assert [*state, decoder["bit"](context)] == [int(number) for number in printed.split(" | ")]
