from pathlib import Path


def test_the_readmes_example_finds_the_copy(run):
    result = run("python", Path(__file__).parents[1] / "examples" / "find_a_copy.py")
    assert "duplicate of carphone_pristine.mp4.cdva" in result.stdout
    assert result.stdout.endswith("0.0-4.0 s = 0.0-4.0 s\n")
