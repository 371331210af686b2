"""Awkward but ordinary files, encoded and then matched: each must fare as a clean copy of its footage."""

import io
import os
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from support.awkward_files import KINDS, SIZE, spliced
from support.editing import RATE, part, times
from support.footage import read_frames, remux, scene, write_video, zeroed

import cdva
from cdva.codec.summary import summarize
from cdva.matching import PreparedVideo, compare
from cdva.video import find_media

START, END = 3, 6
EXCERPT = (0, END - START, START, END)
TOLERANCE = 0.25
KEYFRAME_EACH_SECOND = {"x264-params": "keyint=25:scenecut=0"}
INDEX_FIRST = {"mp4": {"movflags": "faststart"}, "mkv": {"cluster_time_limit": "900"}}

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def described(source):
    return PreparedVideo(cdva.encode(source))


@pytest.fixture(scope="module")
def film(clips):
    """Ten seconds of street scenes, with cuts."""
    return read_frames(clips["bikes"], SIZE)


@pytest.fixture(scope="module")
def original(clips):
    return described(clips["bikes"])


@pytest.fixture(scope="module")
def excerpt(film):
    return part(film, START, END)


@pytest.fixture(scope="module")
def clean_file(excerpt, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clean") / "clean.mp4", excerpt)


@pytest.fixture(scope="module")
def clean(clean_file):
    return described(clean_file)


def assert_found(match, relation, *spans):
    """The match has these spans and no others, all upright, unmirrored and at the original's pace."""
    assert (match.match, match.relation) == (True, relation)
    assert [times(s) for s in match.segments] == [pytest.approx(span, abs=TOLERANCE) for span in spans]
    for segment in match.segments:
        assert not segment.mirrored
        assert min(segment.rotation, 360 - segment.rotation) <= 2
        # The shorter a segment is, the less it says about its speed.
        assert abs(segment.speed - 1) * (segment.query_end - segment.query_start) <= TOLERANCE


def shape(video):
    source = video.descriptor.trailer.source
    return source.width / source.height


def tones(video):
    """The deciles of grey in the descriptor's tiny pictures."""
    tracks = [track for segment in video.descriptor.segments for track in segment.tracks]
    return np.percentile(np.concatenate([track.pictures().ravel() for track in tracks]), range(10, 100, 10))


@pytest.mark.parametrize("name", KINDS)
def test_an_awkward_copy_matches_as_a_clean_one(name, excerpt, original, clean, tmp_path):
    KINDS[name](tmp_path / name, excerpt)
    copy = described(tmp_path / name)
    match, clean_match = compare(copy, original), compare(clean, original)
    assert_found(match, "contained", EXCERPT)
    assert times(match.segments[0]) == pytest.approx(times(clean_match.segments[0]), abs=TOLERANCE)
    assert match.segments[0].speed == pytest.approx(1, abs=0.03)
    assert_found(compare(original, copy), "contains", (START, END, 0, END - START))
    assert copy.duration == pytest.approx(END - START, abs=0.05)
    # The matcher forgives a stretched or washed-out picture, so the match alone would not show either.
    assert shape(copy) == pytest.approx(shape(clean), rel=0.01)
    assert tones(copy) == pytest.approx(tones(clean), abs=6)
    trailer = copy.descriptor.trailer
    assert trailer.spans_ms == ((0, trailer.duration_ms),)
    # A splice breaks MPEG-TS's packet counters, as lost bytes do.
    assert not trailer.damaged or getattr(KINDS[name], "func", None) is spliced


def test_ntsc_times_have_not_drifted_after_ninety_minutes(film, original, tmp_path):
    rate, leader = Fraction(24000, 1001), 129_470

    def hold_the_leader(number, packet):
        ticks = (number > 0) * int((leader - 1) / rate / packet.time_base)
        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks

    pictures = [np.zeros_like(film[0]), *part(film, START, END, float(RATE / rate))]
    short = write_video(tmp_path / "short.mp4", pictures, rate, options={"bf": "0"})
    copy = described(remux(short, tmp_path / "long.mp4", hold_the_leader))
    start = float(leader / rate)
    assert_found(compare(copy, original), "contained", (start, start + END - START, START, END))


def short_clip(path, pictures):
    if path.suffix != ".gif":
        return write_video(path, pictures)
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, save_all=True, append_images=rest, duration=1000 // RATE)
    return path


@pytest.mark.parametrize(("name", "count"), [("one.mkv", 1), ("two.gif", 2), ("ten.gif", 10)])
def test_no_clip_is_too_short(film, tmp_path, name, count):
    pictures = film[100 : 100 + count]
    copy = described(short_clip(tmp_path / name, pictures))
    clean = described(write_video(tmp_path / "clean.mp4", pictures, options={"crf": "23"}))
    assert copy.descriptor.duration == count / RATE
    assert_found(compare(copy, clean), "duplicate", (0, count / RATE, 0, count / RATE))


@pytest.mark.parametrize(
    ("orientation", "stored_as"),
    [
        (1, None),
        (2, Image.Transpose.FLIP_LEFT_RIGHT),
        (3, Image.Transpose.ROTATE_180),
        (4, Image.Transpose.FLIP_TOP_BOTTOM),
        (5, Image.Transpose.TRANSPOSE),
        (6, Image.Transpose.ROTATE_90),
        (7, Image.Transpose.TRANSVERSE),
        (8, Image.Transpose.ROTATE_270),
    ],
)
def test_a_photo_turned_by_exif_is_found_upright(film, original, tmp_path, orientation, stored_as):
    upright, exif = Image.fromarray(film[100]), Image.Exif()
    exif[0x0112] = orientation
    upright.save(tmp_path / "upright.png")
    stored = upright if stored_as is None else upright.transpose(stored_as)
    stored.save(tmp_path / "photo.jpg", exif=exif, quality=90)
    photo = described(tmp_path / "photo.jpg")
    assert_found(compare(photo, described(tmp_path / "upright.png")), "duplicate", (0, 0, 0, 0))
    assert_found(compare(photo, original), "contained", (0, 0, 4, 4))


def test_odd_names_are_encoded_and_found(clean_file, clips, tmp_path, monkeypatch):
    names = [
        "-i.mp4",
        "pipe:0",
        "concat:a|b.ts",
        "100%d.png",
        'it\'s "x".mp4',
        "a\nb.mp4",
        "caf\udce9 映画.mp4",
    ]
    monkeypatch.chdir(tmp_path)
    for name in names:
        shutil.copy(clean_file, name)
    assert not cdva.Batch(workers=1).encode(names, "db").failures
    matches = cdva.match(clips["bikes"], "db")
    assert sorted(match.reference for match in matches) == sorted(f"db/{name}.cdva" for name in names)
    for match in matches:
        assert_found(match, "contains", (START, END, 0, END - START))
    cdva.encode_file(clips["bikes"], "original.cdva")
    for name in names:
        (match,) = cdva.match(name, "original.cdva")
        assert match.query == name
        assert_found(match, "contained", EXCERPT)


def whole_film(folder, film, suffix):
    return write_video(
        folder / f"whole.{suffix}",
        film,
        options=KEYFRAME_EACH_SECOND,
        container_options=INDEX_FIRST.get(suffix),
    )


def cut_at_frame(path, number):
    with av.open(path) as container:
        packet = [packet for packet in container.demux() if packet.size][number]
    return io.BytesIO(path.read_bytes()[: packet.pos + packet.size // 2])


def kept_spans(video):
    assert video.descriptor.trailer.damaged
    return [(start / 1000, end / 1000) for start, end in video.descriptor.trailer.spans_ms]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv"])
def test_a_truncated_video_matches_as_far_as_it_goes(film, original, tmp_path, suffix):
    copy = described(cut_at_frame(whole_film(tmp_path, film[: 5 * RATE], suffix), 3 * RATE))
    assert kept_spans(copy) == [pytest.approx((0, 3), abs=TOLERANCE)]
    assert_found(compare(copy, original), "contained", (0, 3, 0, 3))


def assert_found_around_hole(match, spans):
    """The hole's length is kept, and a segment reaches under three of the track's pictures into it."""
    assert (match.match, match.relation) == (True, "overlap")
    found = [times(segment) for segment in match.segments]
    assert [span[:2] for span in found] == [pytest.approx(span, abs=0.5) for span in spans]
    assert [span[2:] for span in found] == [pytest.approx(span[:2], abs=TOLERANCE) for span in found]


def joined(spans):
    """The spans, less the gaps of a frame or two that lie at the edges of damage."""
    edges = np.ravel(spans)
    gaps = [gap for gap in edges[1:-1].reshape(-1, 2) if gap[1] - gap[0] > 0.1]
    return np.reshape([edges[0], *np.ravel(gaps), edges[-1]], (-1, 2)).tolist()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_a_video_with_a_hole_matches_on_both_sides_of_it(film, original, tmp_path, suffix):
    # Matroska can be picked up again only at a cluster, and those start on the second.
    copy = described(zeroed(whole_film(tmp_path, film, suffix), 3 * RATE - 1, 7 * RATE - 5))
    spans = joined(kept_spans(copy))
    assert spans == [pytest.approx(span, abs=TOLERANCE) for span in [(0, 3), (7, 10)]]
    assert_found_around_hole(compare(copy, original), spans)


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video"), ("ogv", "libvpx")])
def test_a_long_hole_in_a_broadcast_is_not_taken_for_a_splice(film, tmp_path, suffix, codec):
    pictures = film[: 3 * RATE] + scene(0, 12, RATE, SIZE) + film[7 * RATE :]
    path = write_video(tmp_path / f"whole.{suffix}", pictures, codec=codec, options={"g": "5"})
    copy = described(zeroed(path, 3 * RATE - 1, 15 * RATE - 2))
    spans = joined(kept_spans(copy))
    assert spans == [pytest.approx(span, abs=TOLERANCE) for span in [(0, 3), (15, 18)]]
    assert_found_around_hole(compare(copy, described(path)), spans)


def test_a_loss_in_ogg_is_reported_though_the_times_show_no_hole(film, tmp_path):
    path = write_video(tmp_path / "a.ogv", film[: 5 * RATE], codec="libvpx", options={"deadline": "realtime"})
    assert kept_spans(described(zeroed(path, 2 * RATE, -1)))[0] == pytest.approx((0, 2), abs=1)


def ffmpeg(source, options, target, input_options=""):
    arguments = [*input_options.split(), "-i", source, *options.split(), target]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "fatal", *arguments], check=True)
    return target


@needs_ffmpeg
def test_a_frame_that_theora_repeats_for_long_is_not_taken_for_a_splice(excerpt, original, tmp_path):
    source = write_video(tmp_path / "a.mp4", [np.zeros_like(excerpt[0])] * 12 * RATE + excerpt)
    copy = described(ffmpeg(source, "-c:v libtheora -q:v 8 -g 1000", tmp_path / "a.ogv"))
    assert not copy.descriptor.trailer.damaged
    assert_found(compare(copy, original), "contained", (12, 12 + END - START, START, END))


def numbers_in(text):
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


def test_the_commands_say_which_spans_were_kept_and_leave_standard_input_alone(run, film, tmp_path):
    whole = whole_film(tmp_path, film, "mp4")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "cut.mp4").write_bytes(cut_at_frame(whole, 3 * RATE).getvalue())
    (tmp_path / "in" / "hole.mp4").write_bytes(zeroed(whole, 3 * RATE - 1, 7 * RATE - 1).getvalue())
    (tmp_path / "list.txt").write_text("the next name of a shell loop\n")
    with open(tmp_path / "list.txt") as names:
        encoded = run("cdva-encode", "in", "-o", "db", "--workers", 1, cwd=tmp_path, stdin=names)
        assert names.read() == "the next name of a shell loop\n"
    assert encoded.returncode == 0
    for name, edges in [("cut.mp4", [0, 3]), ("hole.mp4", [0, 3, 7, 10])]:
        (kept,) = re.findall(rf"{name}: damaged; kept (.*)", encoded.stderr)
        shown = run("cdva", "inspect", f"db/{name}.cdva", cwd=tmp_path).stdout
        (decoded,) = re.findall(r"Decoded +(.*) \(damaged", shown)
        assert [numbers_in(kept), numbers_in(decoded)] == [pytest.approx(edges, abs=TOLERANCE)] * 2


def test_a_cut_off_descriptor_is_reported_and_its_whole_segments_still_match(run, clips, original, tmp_path):
    path, saved = tmp_path / "cut.cdva", tmp_path / "saved.cdva"
    cdva.encode_file(clips["bikes"], path)
    segments = summarize(path)["segments"]
    count = len(segments) // 2
    os.truncate(path, segments[count]["offset"] + segments[count]["bytes"] // 2)
    with pytest.raises(cdva.CdvaError, match=r"cut off.*--recover"):
        cdva.match(original, path)
    assert run("cdva", "inspect", path, "--recover", saved).returncode == 0
    recovered, end = PreparedVideo(cdva.read(saved)), segments[count - 1]["end"]
    assert recovered.descriptor.segments == original.descriptor.segments[:count]
    assert kept_spans(recovered) == [(0, end)]
    assert_found(compare(recovered, original), "contained", (0, end, 0, end))


BLANK = {"delayed_start.mp4"}
# A test pattern that repeats every two seconds, and so matches at those shifts too.
LOOPING = {"test-25fps.h264"}
# One second of a title that fades in from black and then stands still, which gives no time to align.
TITLE_CARDS = {"sample_h264.ts", "sample_h265.ts"}
# Its timestamps are all zero and its size changes, at which the ffmpeg command would start its clock again.
INPUT_OPTIONS = {"resolution_change_500frames-vp9.ivf": "-r 25 -reinit_filter 0"}


def format_names():
    folder = os.environ.get("CDVA_TEST_DATA")
    return [path.name for path in find_media(Path(folder, "formats"))] if folder else ["no test data"]


@needs_ffmpeg
@pytest.mark.parametrize("name", format_names())
def test_a_real_file_is_a_duplicate_of_its_clean_copy(name, test_data, tmp_path, caplog):
    path = test_data / "formats" / name
    filters = "scale=640:2*trunc(320/dar),setsar=1,setpts=PTS-STARTPTS,fps=30,format=yuv420p"
    options = f"-map 0:V:0 -vf {filters} -c:v libx264 -preset ultrafast -crf 18"
    copy = ffmpeg(path, options, tmp_path / "clean.mp4", INPUT_OPTIONS.get(name, ""))
    video, clean = described(path), described(copy)
    assert not video.descriptor.trailer.damaged
    assert video.descriptor.duration == pytest.approx(clean.descriptor.duration, abs=0.15)
    assert shape(video) == pytest.approx(shape(clean), rel=0.02)
    match = compare(video, clean)
    if name in LOOPING:
        longest = max(match.segments, key=lambda segment: segment.query_end - segment.query_start)
        match = replace(match, segments=(longest,))
    if name in BLANK:
        assert not match.match and f"{name}: every frame is blank" in caplog.text
    elif name in TITLE_CARDS:
        assert (match.relation, [segment.mirrored for segment in match.segments]) == ("duplicate", [False])
    else:
        assert_found(match, "duplicate", (0, clean.duration, 0, clean.duration))
