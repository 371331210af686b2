"""`cdva evaluate --videos`: real clips, laid out as a benchmark."""

import json
import shutil

import pytest

from cdva.analysis.evaluation import open_benchmark, pipeline, read_results
from cdva.code_digest import code_digest
from cdva.encoder import Settings
from cdva.errors import CdvaError

ANNOTATION = {"query": {"ND": ["copy", "lost", "broken"]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("benchmark")
    (folder / "videos" / "copy").mkdir(parents=True)
    shutil.copy(clips["carphone_pristine"], folder / "videos" / "query.mp4")
    shutil.copy(clips["carphone_pristine"], folder / "videos" / "copy" / "video.mp4")
    shutil.copy(clips["bikes"], folder / "videos" / "other.mp4")
    (folder / "videos" / "broken.mp4").write_text("not a video")
    (folder / "videos" / "lost.mp4").symlink_to("nowhere")
    (folder / "annotation.json").write_text(json.dumps(ANNOTATION))
    (folder / "queries_5k.txt").write_text("query\n")
    (folder / "database_5k.txt").write_text("copy\nother\nlost\nbroken\n")
    return folder


@pytest.fixture(scope="module")
def first_run(folder, run):
    options = "--videos", folder / "videos", "--work", folder / "work", "--export", folder / "out.json"
    return run("cdva", "evaluate", "fivr", "--truth", folder, *options, "--json")


def evaluate(folder, name="fivr", **options):
    benchmark = open_benchmark(name, folder)
    return pipeline.evaluate_videos(benchmark, folder / "videos", work=folder / "work", **options)


def test_command_ranks_the_copy_first_and_counts_what_is_missing(folder, first_run):
    assert first_run.returncode == 0, first_run.stderr
    printed = json.loads(first_run.stdout)
    assert (printed["mAP"]["DSVR"], printed["missing_videos"]) == (1, 2)
    assert "missing videos, left out of the truth: 2 (broken, lost)" in first_run.stderr
    assert "broken.mp4" in first_run.stderr
    scores = read_results(open_benchmark("fivr", folder), folder / "out.json").scores["query"]
    assert scores["copy"] > scores["other"]


def test_a_second_run_repeats_nothing(folder, first_run):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in (folder / "work").rglob("*") if path.is_file()}

    before = stamps()
    _, report = evaluate(folder)
    assert report.as_json() == json.loads(first_run.stdout)
    assert stamps() == before


def test_a_change_to_the_code_makes_again_what_that_code_made(folder, first_run, monkeypatch):
    def files_after_changing(part):
        monkeypatch.setattr(
            pipeline, "code_digest", lambda *parts: code_digest(*parts) + "x" * (part in parts)
        )
        evaluate(folder)
        return [len(list((folder / "work").rglob(pattern))) for pattern in ("*.cdva", "*.jsonl")]

    descriptors, checkpoints = files_after_changing(None)
    assert files_after_changing("matching") == [descriptors, checkpoints + 1]
    assert files_after_changing("features") == [descriptors + 3, checkpoints + 2]


def test_workers_give_the_results_of_one_process(folder, first_run, monkeypatch):
    expected = evaluate(folder, workers=1)[0]
    monkeypatch.setattr(pipeline, "_REFERENCES_PER_BATCH", 1)
    monkeypatch.delattr(pipeline, "compare")
    assert evaluate(folder, workers=2)[0] == expected


def test_listed_pairs_are_placed_in_time(folder, first_run):
    (folder / "pairs.csv").write_text("query_id,reference_id\nquery,copy\nquery,other\nquery,lost\n")
    (folder / "labels.json").write_text('{"query-copy": [[0, 0, 4, 4]], "query-lost": [[0, 0, 4, 4]]}')
    _, report = evaluate(folder, "vcsl")
    assert report.measures["f1"] > 0.8
    assert (report.measures["pairs"], report.measures["false_alarm_rate"]) == (2, 0)
    assert report.missing == {"videos": ["lost"]}


def test_a_changed_video_or_setting_is_encoded_again(tmp_path, clips):
    (tmp_path / "videos").mkdir()
    shutil.copy(clips["carphone_distorted"], tmp_path / "videos" / "query.mp4")
    (tmp_path / "annotation.json").write_text(json.dumps(ANNOTATION))

    def descriptors_after(**options):
        evaluate(tmp_path, **options)
        return len(list(tmp_path.rglob("*.cdva")))

    assert descriptors_after() == 1
    assert descriptors_after(settings=Settings(operating_point=64)) == 2
    shutil.copy(clips["carphone_pristine"], tmp_path / "videos" / "query.mp4")
    assert descriptors_after() == 3


def test_a_folder_of_other_videos_is_refused(folder):
    with pytest.raises(CdvaError, match="has no query and reference of this benchmark"):
        pipeline.evaluate_videos(open_benchmark("fivr", folder), folder / "videos" / "copy")
