"""The streams in bitstream/ decode, or fail, as their manifest says."""

import json
from contextlib import suppress

import pytest
from support import ROOT
from support.synthetic_descriptors import manifest_contents

from cdva.codec import dumps, loads, read, recover
from cdva.errors import DescriptorError

FOLDER = ROOT / "bitstream"
MANIFEST = json.loads((FOLDER / "manifest.json").read_text())
WORDS_OF_FAULT = {
    "not-cdva": "not a CDVA descriptor|is empty",
    "version": "upgrade",
    "cut-off": "is cut off",
    "damaged": "damaged descriptor",
}


def streams_with(key):
    return pytest.mark.parametrize(
        "entry", [e for e in MANIFEST if key in e], ids=lambda entry: entry["file"]
    )


def test_the_manifest_lists_every_stream():
    files = [path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("*/*.cdva")]
    assert sorted(files) == sorted(entry["file"] for entry in MANIFEST)


@streams_with("contents")
def test_a_good_stream_has_its_contents(entry):
    descriptor = read(FOLDER / entry["file"])
    assert manifest_contents(descriptor) == entry["contents"]
    assert loads(dumps(descriptor)) == descriptor


@streams_with("fault")
def test_a_faulty_stream_has_its_fault(entry):
    path = FOLDER / entry["file"]
    with pytest.raises(DescriptorError, match=WORDS_OF_FAULT[entry["fault"]]) as error:
        read(path)
    assert entry["message"] in str(error.value).removeprefix(str(path))
    with suppress(DescriptorError):
        saved = recover(path)
        assert saved.trailer.damaged
        assert loads(dumps(saved)) == saved
