"""`cdva evaluate` against the values that the benchmarks' official scripts give on their real labels."""

import json

import pytest

from cdva.analysis.evaluation import open_benchmark, read_results

VSC_TRUTH = "train_matching_ground_truth.csv"
CASES = [
    ("fivr", "annotation.json", "results.json", ""),
    ("cc-web-video", "ground_truth.json", "results.json", ""),
    ("vcsl", "labels.json", "predictions.json", ""),
    ("vsc2022", VSC_TRUTH, "candidates.csv", "descriptor_track"),
    ("vsc2022", VSC_TRUTH, "matches.csv", "matching_track"),
]


def flat(values, prefix=()):
    if not isinstance(values, dict):
        return {prefix: values}
    return {keys: leaf for key in values for keys, leaf in flat(values[key], (*prefix, key)).items()}


def folder_and_expected(test_data, name, key_prefix):
    folder = test_data / "evaluation" / name.replace("-", "_")
    expected = json.loads((folder / "expected.json").read_text())
    wanted = {key: value for key, value in expected.items() if key.startswith(key_prefix)}
    return folder, pytest.approx(flat(wanted), abs=1e-9, rel=0)


@pytest.mark.parametrize(("name", "truth", "results", "key_prefix"), CASES)
def test_command_prints_exactly_the_official_values(test_data, run, name, truth, results, key_prefix):
    folder, expected = folder_and_expected(test_data, name, key_prefix)
    done = run("cdva", "evaluate", name, "--truth", folder / truth, "--results", folder / results, "--json")
    assert done.returncode == 0, done.stderr
    assert flat(json.loads(done.stdout)) == expected


@pytest.mark.parametrize(("name", "truth", "results", "key_prefix"), CASES)
def test_export_keeps_the_official_values(test_data, tmp_path, name, truth, results, key_prefix):
    folder, expected = folder_and_expected(test_data, name, key_prefix)
    benchmark = open_benchmark(name, folder)
    benchmark.export(read_results(benchmark, folder / results), tmp_path / results)
    assert flat(benchmark.score(read_results(benchmark, tmp_path / results)).measures) == expected
