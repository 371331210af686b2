"""Kernels on disk follow the code that they were made from."""

import shutil
import subprocess
import sys

from support import ROOT

CALLER = """
from cdva.callee import step
from cdva.compiled import kernel

@kernel
def twice(x):
    return step(step(x))
"""
CALLEE = """
from cdva.compiled import kernel

@kernel
def step(x):
    return x + {}
"""
SCRIPT = "from cdva.caller import twice; print(twice(0), twice.stats.cache_hits.total())"


def test_a_kernel_is_kept_until_one_that_it_calls_from_another_file_is_edited(tmp_path):
    package = tmp_path / "cdva"
    package.mkdir()
    shutil.copy(ROOT / "cdva" / "compiled.py", package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def result_and_hits(step):
        (package / "callee.py").write_text(CALLEE.format(step))
        return subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, text=True).split()

    assert [result_and_hits(step) for step in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["10", "0"]]
