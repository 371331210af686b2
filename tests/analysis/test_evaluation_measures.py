"""Each benchmark on a case small enough to work out on paper."""

import json
import math
import random

import pytest
from pytest import approx

from cdva.analysis.evaluation import CopiedSpan, Results, open_benchmark, read_results
from cdva.analysis.evaluation.localization import segment_average_precision
from cdva.analysis.evaluation.ranking import threshold_at_one_percent
from cdva.errors import CdvaError
from cdva.matching import Match, SharedSegment

VSC_HEADER = "query_id,ref_id,query_start,query_end,ref_start,ref_end"
FIVR = {
    "annotation.json": {
        "q": {"ND": ["a"], "DS": ["b", "gone"], "CS": ["c"], "IS": ["d"]},
        "p": {"ND": ["x"]},
    },
    "queries_5k.txt": "q\np\n",
    "database_5k.txt": "a\nb\nc\nd\nx\n",
    "results.json": {"q": {"b": 0.1, "q": 1, "outside": 0.95, "a": 0.9, "x": 0.8, "c": 0.7}},
}
CC_WEB_VIDEO = {
    "ground_truth.json": {
        "index": {"1/1_1_Y": 1, "1/1_2_Y": 2, "1/1_3_Y": 3, "1/1_4_Y": 4, "2/2_1_Y": 5},
        "queries": ["1/1_1_Y"],
        "ground_truth": [{"1": "E", "2": "x", "3": "S", "4": "M"}],
        "excluded": [[2, 4]],
    },
    "results.json": {"1/1_1_Y": {"1/1_1_Y": 0.9, "2/2_1_Y": 0.8, "1/1_2_Y": 0.7, "1/1_3_Y": 0.6}},
}
VCSL = {
    "pairs.csv": "query_id,reference_id\na-1,b\na-1,c\nd,e\nd,f\nd,g\n",
    "labels.json": {"a-1-b": [[0, 0, 10, 10]], "a-1-c": [[0, 0, 5, 5]]},
    "results.json": {"a-1-b": [[5, 5, 10, 25]], "a-1-c": [], "d-e": [[0, 0, 1, 1]], "d-f": [], "x-y": []},
}
VCDB = {
    "annotation/topic.txt": "a.flv,b.mp4,00:00:00,00:00:10,00:01:00,00:01:10\n"
    "c.flv,a.flv,00:00:00,00:00:20,00:00:00,00:00:20\n",
    "results.txt": "b.mp4,a.flv,00:01:05,00:01:15,00:00:05,00:00:15\n"
    "b.mp4,c.flv,00:00:00,00:00:05,00:00:00,00:00:05\n"
    "b.mp4,z.flv,00:00:00,00:00:05,00:00:00,00:00:05\n",
}
VSC2022 = {
    "matching_ground_truth.csv": f"{VSC_HEADER}\nQ000001,R000001,0,10,0,10\nQ000002,R000002,0,10,0,10\n",
    "results.csv": f"{VSC_HEADER},score\n1,1,0,10,0,5,0.9\n3,1,0,10,0,10,0.8\n2,2,0,10,0,10,0.7\n",
}
MPEG = {
    "pairs.csv": "query,reference,match,start,end\nq.mp4,a.mp4,1,10,20\np.mp4,b.mp4,1.0,,\n"
    "q.mp4,b.mp4,0,,\np.mp4,a.mp4,0,,\n",
    "Timing.GT.csv": "id, videoID, type, start, end\n1,p.mp4,2,0,8 \n",
    "results.csv": "id,queryName,referenceName,score,firstMatchTime,lastMatchTime\n"
    "1,q.mp4,a.mp4,0.9,15,25\n2,q.mp4,b.mp4,0.1,,\n3,p.mp4,a.mp4,0.5,0,1\n4,p.mp4,b.mp4,0.5,0,4\n",
}
CASES = {
    "fivr": FIVR,
    "cc-web-video": CC_WEB_VIDEO,
    "vcsl": VCSL,
    "vcdb": VCDB,
    "vsc2022": VSC2022,
    "mpeg": MPEG,
}


def line(query, reference, score, *segments, match=True):
    segments = [dict(zip(CopiedSpan._fields, (*times, score), strict=True)) for times in segments]
    record = {"query": query, "reference": reference, "score": score, "match": match, "segments": segments}
    return json.dumps(record) + "\n"


@pytest.fixture
def load(tmp_path):
    """Write a benchmark's case, with some files replaced or (as None) left out, and read it."""

    def load(name, changes=None, results=None, subset=None):
        files = CASES[name] | (changes or {})
        for file, content in files.items():
            if content is not None:
                (tmp_path / file).parent.mkdir(exist_ok=True)
                (tmp_path / file).write_text(content if isinstance(content, str) else json.dumps(content))
        path = tmp_path / next(file for file in files if file.startswith("results"))
        if results is not None:
            path.write_text(results)
        benchmark = open_benchmark(name, tmp_path, subset)
        return benchmark, read_results(benchmark, path)

    return load


@pytest.fixture
def score(load):
    def score(*arguments, absent=frozenset(), **options):
        benchmark, results = load(*arguments, **options)
        return benchmark.score(results, absent)

    return score


def test_fivr_skips_the_query_and_strays_and_divides_by_all_relevant(score):
    report = score("fivr")  # The ranking is a, x, c, b.
    hits = 1 + 2 / 3 + 3 / 4
    assert report.measures["mAP"] == approx({"DSVR": (1 + 2 / 4) / 2, "CSVR": hits / 3, "ISVR": hits / 4})
    assert report.missing == {"queries": ["p"]}
    assert report.as_json()["missing_queries"] == report.as_json()["queries_evaluated"] == 1
    assert "videos outside the collection, ignored: 1 (outside)" in report.warnings


def test_fivr_200k_takes_its_own_list_or_ranks_everything(score):
    assert score("fivr", subset="200K").measures["mAP"]["DSVR"] == approx((1 / 2 + 2 / 5) / 3)
    listed = {"youtube_ids.txt": "a\nb\ngone\n"}
    assert score("fivr", listed, subset="200k").measures["mAP"]["DSVR"] == approx(2 / 3)
    with pytest.raises(CdvaError, match="subset must be given"):
        score("fivr", listed)


def test_absent_videos_leave_the_truth(score):
    assert score("fivr", absent={"b", "p"}).measures["mAP"]["DSVR"] == 1
    assert score("vcsl", absent={"c"}).measures["false_rejection_rate"] == 0
    assert score("vsc2022", absent={"R000002"}).measures["matching_track_pairwise_micro_ap"] == 1


def test_ties_keep_the_order_of_the_file(score):
    assert score("fivr", results='{"p": {"a": 1, "x": 1}}').measures["mAP"]["DSVR"] == 1 / 2
    assert score("fivr", results='{"p": {"x": 1, "a": 1}}').measures["mAP"]["DSVR"] == 1


def test_numbers_in_quotation_marks_rank_as_numbers(score):
    assert score("fivr", results='{"p": {"a": "9", "x": "10"}}').measures["mAP"]["DSVR"] == 1


def test_cc_web_video_variants(score):
    assert score("cc-web-video").measures["mAP"] == approx(
        {
            "cc_web": (1 + 2 / 3) / 3,
            "cc_web_star": (1 + 2 / 4) / 3,
            "cc_web_clean": 1,
            "cc_web_clean_star": (1 + 2 / 3) / 2,
        }
    )


def test_vcsl_multiplies_the_axes_and_averages_over_pairs(score):
    report = score("vcsl")
    # In a-1, b the precision is 5/5 * 5/20 and the recall 5/10 * 5/10. One more pair has 0 for each.
    expected = {"precision": 1 / 8, "recall": 1 / 8, "f1": 1 / 8, "pairs": 5}
    assert report.measures == approx(
        expected | {"false_rejection_rate": 1 / 2, "false_alarm_rate": 1 / 3}, abs=1e-6
    )
    assert report.missing == {"pairs": ["d-g"]}


def test_vcsl_takes_no_copies_from_a_line_that_is_no_match(score):
    lines = line("v/a-1.mp4.cdva", "v/b.flv.cdva", 0.9, (0, 10, 0, 10))
    lines += line("v/d.mp4.cdva", "v/e.mp4.cdva", 0.2, (0, 5, 0, 5), match=False)
    report = score("vcsl", results=lines)
    assert (report.measures["precision"], report.measures["recall"]) == approx((1, 1 / 2))
    assert not report.missing


def test_a_version_with_a_freeze_and_a_reversed_segment_is_scored_by_its_spans(score):
    segments = SharedSegment(0, 5, 0, 10, 0.9, 2, reversed=True), SharedSegment(5, 10, 0, 0, 0.9, speed=0)
    lines = json.dumps(Match("a-1.mp4", "b.mp4", 0.9, True, "version", segments=segments).as_json())
    # A freeze is a box without area, which VCSL's script counts as a detection that hits nothing.
    measures = score("vcsl", results=lines).measures
    assert (measures["precision"], measures["recall"]) == approx((1 / 2, 1 / 4))


def test_vcdb_turns_pairs_round_and_counts_false_pairs(score):
    measures = score("vcdb").measures
    assert (measures["precision"], measures["recall"]) == approx((1 / 4, 1 / 8))
    assert measures["segment"] == approx({"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4})
    assert measures["frame"] == approx({"precision": 10 / 40, "recall": 10 / 60, "f1": 0.2})


def test_vcdb_counts_a_copy_found_both_ways_once(score):
    lines = line("b.mp4", "a.flv", 0.8, (60, 70, 0, 10)) + line("a.flv", "b.mp4", 0.8, (0, 10, 60, 70))
    lines += line("a.flv", "a.flv", 1, (0, 99, 0, 99)) + line("a.flv", "z.flv", 0.9, (0, 1, 0, 1))
    report = score("vcdb", results=lines)
    assert report.measures["segment"]["precision"] == 1 / 2
    assert report.measures["mAP"] == approx((1 / 2 / 2 + 1) / 2)
    assert report.measures["micro_ap"] == approx(2 / 3 * 2 / 3)
    assert report.missing == {"queries": ["c"]}


def test_vcdb_reads_labels_in_the_form_of_vcsl(score):
    labels = {"label_file.json": {"a-b": [[0, 60, 10, 70]], "c-a": [[0, 0, 20, 20]]}}
    from_text = score("vcdb").measures
    assert score("vcdb", labels | {"annotation/topic.txt": ""}).measures == from_text


def test_vsc2022_matching_track(score):
    first_recall, last_recall = math.sqrt(10 / 20 * 5 / 20), math.sqrt(20 / 20 * 15 / 20)
    last_precision = math.sqrt(20 / 30 * 15 / 25)
    assert score("vsc2022").measures == approx(
        {
            "matching_track_segment_ap": first_recall + last_precision * (last_recall - first_recall),
            "matching_track_pairwise_micro_ap": (1 + 2 / 3) / 2,
        }
    )


def test_vsc2022_descriptor_track_takes_ties_together(score):
    candidates = "score,ref_id,query_id\n0.5,R000001,Q000001\n0.5,R000009,Q000001\n"
    assert score("vsc2022", results=candidates).measures == {"descriptor_track_micro_ap": 1 / 2 * 1 / 2}


def test_segment_average_precision_equals_counting_seconds():
    generator = random.Random(1)

    def copies(count):
        spans = [[sorted(generator.sample(range(20), 2)) for _ in "qr"] for _ in range(count)]
        return [CopiedSpan(*query, *reference, generator.randrange(6)) for query, reference in spans]

    def seconds(copies, axis):
        return {(pair, t) for pair, copy in copies for t in range(*copy.spans[axis])}

    for _ in range(30):
        truth, found = {pair: copies(3) for pair in "ab"}, {pair: copies(5) for pair in "abc"}
        true = [(pair, copy) for pair in truth for copy in truth[pair]]
        area = last_recall = 0
        for threshold in range(5, -1, -1):
            taken = [(pair, copy) for pair in found for copy in found[pair] if copy.score >= threshold]
            met = [
                t for t in true if any(all(seconds([t], a) & seconds([p], a) for a in (0, 1)) for p in taken)
            ]
            hits = math.prod(len(seconds(taken, axis) & seconds(met, axis)) for axis in (0, 1))
            if hits:
                precision, recall = (
                    math.sqrt(hits / len(seconds(whole, 0)) / len(seconds(whole, 1)))
                    for whole in (taken, true)
                )
                area, last_recall = area + precision * (recall - last_recall), recall
        assert segment_average_precision(truth, found) == approx(area)


def test_mpeg_measures(score):
    assert score("mpeg").measures == approx(
        {
            "matching_pairs": 2,
            "non_matching_pairs": 2,
            "true_positive_rate_at_1_percent": 1 / 2,  # 0.5 is not above the threshold of 0.5.
            "jaccard": (5 / 15 + 4 / 8) / 2,
            "queries_evaluated": 2,
            "mAP": (1 + 1 / 2) / 2,
            "r_precision": 1 / 2,
        }
    )


def test_mpeg_takes_unlisted_pairs_as_non_matching_if_none_is_listed(score):
    listed = score("mpeg").measures
    matching_only = "query,reference,start,end\nq.mp4,a.mp4,10,20\np.mp4,b.mp4,,\n"
    assert score("mpeg", {"pairs.csv": matching_only}).measures == listed


@pytest.mark.parametrize(
    ("scores", "pairs", "threshold"),
    [(range(1, 201), 200, 198), (range(1, 151), 150, 149), ([7, 8, 9], 200, 7), ([8, 9], 200, -math.inf)],
)
def test_threshold_is_the_score_at_the_rounded_rank(scores, pairs, threshold):
    assert threshold_at_one_percent(scores, pairs) == threshold


@pytest.mark.parametrize("name", CASES)
def test_export_scores_as_its_source_did(load, tmp_path, name):
    benchmark, results = load(name)
    exported = next(tmp_path.glob("results.*")).with_stem("exported")
    benchmark.export(results, exported)
    assert benchmark.score(read_results(benchmark, exported)).measures == benchmark.score(results).measures


@pytest.mark.parametrize("name", CASES)
def test_export_replaces_neither_the_truth_nor_a_video(load, tmp_path, name):
    benchmark, results = load(name)
    (tmp_path / "a.mp4").write_bytes(b"\0\0\0 ftypisom")
    for file in "a.mp4", *(file for file in CASES[name] if not file.startswith("results")):
        before = (tmp_path / file).read_bytes()
        with pytest.raises(CdvaError, match="will not be overwritten"):
            benchmark.export(results, tmp_path / file)
        assert (tmp_path / file).read_bytes() == before


def test_vsc2022_exports_both_tracks_and_keeps_names_as_text(load, tmp_path):
    benchmark, _ = load("vsc2022")
    results = Results({"=1+1": {"R000001": -0.5}}, {("=1+1", "R000001"): [CopiedSpan(1, 2, 3, 4, 0.5)]})
    benchmark.export(results, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"{VSC_HEADER},score\n'=1+1,R000001,1,2,3,4,0.5\n"
    assert read_results(benchmark, tmp_path / "out.candidates.csv").scores == results.scores


@pytest.mark.parametrize(
    ("name", "file", "video"),
    [
        ("fivr", "db/a.mp4.cdva", "a"),
        ("fivr", "C:\\videos\\b\\video.webm", "b"),
        ("cc-web-video", "/data/1/1_2_Y.flv.cdva", "1/1_2_Y"),
        ("cc-web-video", "flat/2_1_Y.wmv", "2/2_1_Y"),
        ("vsc2022", "refs/R123456.mp4.cdva", "R123456"),
        ("mpeg", "db/a.mp4.cdva", "a.mp4"),
        ("mpeg", "db/x/other.mp4.cdva", "db/x/other.mp4"),
    ],
)
def test_files_get_the_names_of_the_benchmark(load, name, file, video):
    assert load(name)[0].identify(file) == video


GOOD_LINE = line("q.mp4", "a.mp4", 0.5)


@pytest.mark.parametrize(
    ("name", "results", "message"),
    [
        ("fivr", "", r":1: the file is empty"),
        ("fivr", '{"q": {\n"a": 1,\n"b" 2}}', r":1: this is not valid JSON: .*line 3, column 5"),
        ("fivr", '{"q": {\n"a": 1,\n"b": "high"}}', r'\["q"\]\["b"\]: Expected `float`, got `str`'),
        ("fivr", '{"q": {\n"a": NaN}}', r'\["q"\]\["a"\]: Expected a finite number'),
        ("fivr", '{"q": {"a": 1' + "0" * 400 + "}}", r'\["q"\]\["a"\]: Number out of range'),
        ("fivr", '{"q": {"a": 1,\n"a": 2}}', r':1: "a" is given twice'),
        ("fivr", '{"p": {},\n"q": [1]}', r'\["q"\]: Expected `object`'),
        ("fivr", '{"other": {"thing": 1}}', r": the results name no video of this benchmark"),
        ("fivr", GOOD_LINE + GOOD_LINE[:40] + "\n" + GOOD_LINE, r":2: this is not valid JSON"),
        ("fivr", GOOD_LINE + GOOD_LINE[:-2] + "\n" + GOOD_LINE, r":2: this is not valid JSON"),
        ("fivr", GOOD_LINE + '\n{"query": "q", "reference": "a"}', r":3: .* field `score`"),
        ("vcsl", '{"d-e": [\n[1, 2, 3, 4],\n[1, 2, 3]]}', r'\["d-e"\]\[1\]: Expected `array` of length 4'),
        ("vcsl", '{\n"de": []}', r'\["de"\]: cannot be read as "query-reference"'),
        ("vcsl", line("d", "e", 1, (5, 1, 0, 1)), r":1: .* ends before it starts"),
        ("vcdb", "\na,b,00:00:01,00:00:02,3,00:00:04", r":2: second start is '3'"),
        ("vcdb", "Run 3\n", r":1: each row should hold first video, second video"),
        ("vsc2022", "query_id,ref_id\n1,1\n", r":1: the header lacks score"),
        ("vsc2022", "query_id,ref_id,score,query_start\n1,1,1,1\n", r":1: the header lacks query_end"),
        ("vsc2022", "query_id,ref_id,score\n1,1,0.5\nQ000001,1,0.6\n", r":3: the pair .* is given twice"),
        ("vsc2022", f"{VSC_HEADER},score\n1,1,5,4,0,1,1\n", r":2: query_end \(4\) is before query_start"),
        ("mpeg", "query,reference,score\nq.mp4,a.mp4,\n", r":2: score is empty"),
    ],
)
def test_a_malformed_file_gets_its_place_and_the_cause(load, name, results, message):
    with pytest.raises(CdvaError, match=rf"results\.\w+{message}"):
        load(name, results=results)


def test_command_prints_a_table_and_reports_what_is_missing(load, run, tmp_path):
    load("fivr")
    command = "cdva", "evaluate", "fivr", "--truth", tmp_path, "--results", tmp_path / "results.json"
    done = run(*command, "--export", tmp_path / "out.json")
    assert "mAP DSVR           0.7500\n" in done.stdout
    assert "missing queries, left out of the means: 1 (p)" in done.stderr
    assert json.loads((tmp_path / "out.json").read_text()) == FIVR["results.json"]

    refused = run(*command, "--export", tmp_path / "results.json")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "will not be overwritten" in refused.stderr
