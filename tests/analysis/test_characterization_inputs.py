"""The three kinds of input, sampling and the split."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.footage import read_frames, rms, scene, write_video

from cdva.analysis.characterization.copies import Transform, distinct_transforms
from cdva.analysis.characterization.dataset import Clip, Dataset, Reference, split
from cdva.analysis.characterization.sampling import frames_at
from cdva.analysis.characterization.study import Options, load_dataset
from cdva.errors import CdvaError

STVD_HEADER = "Ref_Video;Pos_Video;Ref_Length;Pos_Length;Start_Copy\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def short_video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "v.mp4", scene(0, 2, 10, (64, 48)), 10)


@pytest.fixture
def place(tmp_path, short_video):
    """Put a video at each name in a folder, with the table `text`, and return the table."""

    def place(text, names="a.mp4 b.mp4 a1.mp4 b1.mp4 other.mp4"):
        for name in names.split():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(short_video, tmp_path / "data" / name)
        (tmp_path / "data" / "truth.csv").write_bytes(text.encode())
        return tmp_path / "data" / "truth.csv"

    return place


def offsets(dataset):
    return [[(clip.path.stem, clip.offset) for clip in reference.clips] for reference in dataset.references]


@pytest.mark.parametrize(
    "text",
    [
        "reference,copy,offset\na.mp4,a1.mp4,1.5\nb.mp4,b1.mp4,-0.5\n,other.mp4,\n",
        "\ufeffReference;Copy;Offset (s)\r\na.mp4;a1.mp4;1,5\r\nb.mp4;b1.mp4;-0,5\r\n;other.mp4;\r\n;;\r\n",
        'My copies\n\noffset\tnote\tcopy\treference\n00:00:01.5\tx\t"a1"\ta\n-0:00,5\t\tb1\tb\n\t\tother\t\n',
    ],
)
def test_plain_tables_as_spreadsheets_save_them(place, text):
    table = place(text)
    dataset = load_dataset(table, Options())
    assert offsets(dataset) == [[("a", 0), ("a1", 1.5)], [("b", 0), ("b1", -0.5)]]
    assert [clip.path.name for clip in dataset.negatives] == ["other.mp4"]
    assert load_dataset(table.parent, Options()) == dataset


def test_a_copy_is_sampled_only_where_it_shows_the_reference(place):
    table = place("reference,copy,offset,length\na,a1,0.3,\nb,b1,-0.4,1\n")
    first, second = load_dataset(table, Options()).references
    assert list(first.clips[1].times(2)) == pytest.approx([0.3, 0.8, 1.3, 1.8])
    assert list(second.clips[1].times(2)) == pytest.approx([0.1, 0.6])
    assert second.clips[1].first_step(2) == 1


@pytest.mark.parametrize("header", [STVD_HEADER, ""])
def test_stvd_layout(place, header):
    rows = "ref_a; p1; 45; 99; 15\nref_a; p2; 45; 99; 0\nref_a; p3; 45; 99; 30\nref_b; p3.mp4; 30; 99; 6\n"
    names = "ref/ref_a.mp4 ref/ref_b.mp4 pos/p1.mp4 pos/p2.mp4 pos/p3.mp4 pos/montenegro.mp4 negative/1/n.mp4"
    dataset = load_dataset(place(header + rows, names).parent, Options())
    assert offsets(dataset) == [[("p1", 0.5), ("p2", 0), ("p3", 1)], [("ref_b", 0), ("p3", 0.2)]]
    assert [reference.clips[0].length for reference in dataset.references] == [1.5, 1]
    assert [clip.path.name for clip in dataset.negatives] == ["n.mp4"]
    assert dataset.negative_rate == 0.08


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reference,copy,offset\n", "too little input"),
        ("reference,copy,offset\na,a1,0\n", "too little input"),
        ("reference,offset\na,0\n", "lacks copy"),
        ("reference,copy\na,a1\n", "lacks offset"),
        ("reference,copy,offset\na,gone,0\n", "csv:2: no video gone"),
        ("reference,copy,offset\na,a1,soon\n", "csv:2: offset is 'soon'"),
        ("reference,copy,offset\na,a.mp4,0\n", "csv:2: .* same file"),
        ("reference,copy,offset\na,a1,0\n,b1,0\n", "csv:3: reference is empty"),
        ("reference,copy,offset\na,a1,0\nb,b1,0\n,a1,\n", "both as unrelated"),
        (STVD_HEADER + "a;a1;30;60;1.5\n", "csv:2: .* whole frames"),
        (STVD_HEADER + "a;a1;30;60;1.000\n", "csv:2: .* ambiguous"),
        ("Ref_Video;Pos_Video;Start_Copy\n", "lacks Ref_Length"),
    ],
)
def test_faulty_tables(place, text, message):
    with pytest.raises(CdvaError, match=message):
        load_dataset(place(text), Options())


def test_grouped_thousands_and_decomposed_accents(place):
    table = place(
        STVD_HEADER + "a;e\u0301;30;9.000;1.200\nb;b1;30;9,000;1,500\n", "a.mp4 b.mp4 \xe9.mp4 b1.mp4"
    )
    assert [copy for _, copy in offsets(load_dataset(table, Options()))] == [("\xe9", 40), ("b1", 50)]


def test_a_name_that_fits_two_videos_is_refused(place):
    with pytest.raises(CdvaError, match="write its path"):
        load_dataset(place("reference,copy,offset\na,c,0\n", "a.mp4 x/c.mp4 y/c.mp4"), Options())


def test_a_folder_gives_aligned_copies_of_test_set_d(tmp_path):
    folder = tmp_path / "videos"
    folder.mkdir()
    for number in range(5):
        # Brightness tells the time, whatever the transform.
        pictures = [np.full((48, 64, 3), 30 + 4 * frame + number, np.uint8) for frame in range(50)]
        write_video(folder / f"{number}.mp4", pictures, 25)
    shutil.copy(folder / "0.mp4", folder / "again.mp4")
    (folder / "broken.mp4").write_bytes(b"no video")
    (folder / "manifest.csv").write_text("file,seconds\n0.mp4,2\n")

    dataset = load_dataset(folder, Options(copies=2, segment=1.5))
    assert (len(dataset.references), len(dataset.negatives)) == (3, 2)
    assert ["again.mp4" in dataset.notes[0], "broken.mp4" in dataset.notes[1]] == [True, True]
    for reference in dataset.references:
        for clip in reference.clips:
            frames = list(frames_at(clip.path, clip.times(30)))
            assert (len(frames), frames[0].width, frames[0].height) == (45, 192, 144)
            assert frames[30].rgb(9, 9)[4, 4].mean() == pytest.approx(130 + int(reference.name[0]), abs=4)


def test_too_few_videos(tmp_path, short_video):
    with pytest.raises(CdvaError, match=r"4 different videos are needed, and it holds 1$"):
        load_dataset(short_video.parent, Options())
    with pytest.raises(CdvaError, match="give a folder"):
        load_dataset(short_video, Options())
    with pytest.raises(CdvaError, match="no such file"):
        load_dataset(tmp_path / "absent", Options())


def test_transform_mirrors_turns_and_adds_borders():
    picture = np.full((192, 192, 3), 100, np.uint8)
    picture[:96, :96] = 255
    copy = Transform(mirrored=True, turns=1, width=120, height=144).apply(picture)[..., 0]
    assert copy[[30, 30, 110, 110], [60, 130, 60, 130]].tolist() == [100, 100, 100, 255]
    assert copy[:, :36].max() == copy[:, 156:].max() == 0


def test_no_two_copies_are_identical():
    assert len(set(distinct_transforms(100, np.random.default_rng(0)))) == 100


def test_frames_are_those_on_screen(short_video):
    frames = list(frames_at(short_video, [0, 0.05, 0.297, 0.39, 1.9, 2.5]))
    assert [frame.time for frame in frames] == pytest.approx([0, 0, 0.3, 0.3, 1.9])
    assert rms(frames[2].rgb(64, 48), read_frames(short_video)[3]) == 0


def test_split_is_60_to_40_by_whole_clips():
    def clips(name, count):
        return tuple(Clip(Path(f"{name}{number}")) for number in range(count))

    dataset = Dataset("", (Reference("a", clips("a", 10)), Reference("b", clips("b", 2))), clips("n", 5))
    sides = split(dataset, seed=0)
    sizes = [
        [*map(len, side.copies), len(side.negatives)]
        for side in (sides.training, sides.testing, sides.series)
    ]
    assert sizes == [[6, 1, 3], [4, 1, 2], [6, 2, 3]]
    assert {*sides.training.copies[0], *sides.testing.copies[0]} == set(clips("a", 10))
    assert sides == split(dataset, seed=0) != split(dataset, seed=1)


@pytest.mark.parametrize("option", [{"rate": 0}, {"series_rate": float("nan")}, {"copies": 1}, {"alpha": -1}])
def test_options_out_of_range(option):
    with pytest.raises(CdvaError, match="must be"):
        Options(**option)
