import re
from pathlib import Path

import pytest


def test_the_readmes_example_finds_the_copy(run):
    result = run("python", Path(__file__).parents[1] / "examples" / "find_a_copy.py")
    verdict, times = result.stdout.splitlines()
    assert verdict.startswith("the clip is contained in second.mp4") and "mirrored" in verdict
    assert [float(time) for time in re.findall(r"\d+\.\d", times)] == pytest.approx([0, 4, 2, 6], abs=0.21)
