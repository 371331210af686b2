"""`cdva evaluate --videos` searches a large collection through the index."""

import json

from support.footage import scene, write_video

from cdva.analysis.evaluation import open_benchmark, pipeline


def test_a_large_collection_is_searched_for_its_nearest_videos_once(tmp_path, monkeypatch):
    (tmp_path / "videos").mkdir()
    for name, seed in {"query": 0, "copy": 0, "a": 1, "b": 2, "c": 3}.items():
        write_video(tmp_path / "videos" / f"{name}.mp4", scene(seed, 2, 10), 10)
    (tmp_path / "annotation.json").write_text(json.dumps({"query": {"ND": ["copy"]}}))
    benchmark = open_benchmark("fivr", tmp_path)
    monkeypatch.setattr(pipeline, "NEAREST_VIDEOS", 2)

    results, report = pipeline.evaluate_videos(benchmark, tmp_path / "videos", work=tmp_path / "work")
    assert results.scores["query"].keys() == {"query", "copy"}
    assert report.measures["mAP"]["DSVR"] == 1

    monkeypatch.delattr(pipeline.Library, "search_many")
    assert pipeline.evaluate_videos(benchmark, tmp_path / "videos", work=tmp_path / "work")[0] == results
