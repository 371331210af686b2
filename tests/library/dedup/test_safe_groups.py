"""Keeping only the best of each group must lose nothing. One folder of generated videos holds every case."""

import json
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from support.editing import flat, pasted, resized
from support.footage import scene, write_video
from support.sounds import add_sound, tune, write_talkie

from cdva.library.batch.run import Batch
from cdva.library.dedup import find_duplicates

RATE = 10
ROUGH = {"options": {"crf": "31"}}


def film(seed, seconds=2, rate=RATE):
    return scene(seed, seconds, rate)


def lettered(picture, words, scale=0.4):
    picture = picture.copy()
    picture[140:165, 10:150] = 255
    cv2.putText(picture, words, (14, 157), 0, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return picture


def bill(amount):
    page = cv2.rectangle(flat(255, (600, 800)), (50, 320), (550, 620), (0, 0, 0), 2)
    cv2.putText(page, "WATER COMPANY", (60, 80), 0, 1.2, (0, 0, 0), 2, cv2.LINE_AA)
    return cv2.putText(page, f"Amount due {amount}", (60, 250), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def with_tracks(path, pictures, *seeds):
    def prepare(container, _):
        for packets in [add_sound(container, tune(seed, 3)) for seed in seeds]:
            container.mux(list(packets))

    write_video(path, pictures, RATE, prepare=prepare)


def with_subtitles(path, video, words):
    (text := path.with_suffix(".srt")).write_text(f"1\n00:00:00,200 --> 00:00:01,500\n{words}\n")
    with av.open(video) as pictures, av.open(text) as lines, av.open(path, "w") as out:
        streams = [(one, out.add_stream_from_template(one.streams[0])) for one in (pictures, lines)]
        for source, stream in streams:
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                out.mux(packet)
    text.unlink()


def multiplex(path, *channels):
    with av.open(path, "w") as out:
        streams = [out.add_stream("libx264", RATE, width=320, height=180) for _ in channels]
        for pictures in [*zip(*channels, strict=True), [None] * len(channels)]:
            for stream, picture in zip(streams, pictures, strict=True):
                out.mux(
                    stream.encode(None if picture is None else av.VideoFrame.from_ndarray(picture, "rgb24"))
                )


def make_videos(folder):
    def video(name, pictures, rate=RATE, **options):
        write_video(folder / f"{name}.mp4", pictures, rate, **options)

    def photo(name, picture):
        cv2.imwrite(str(folder / name), picture[..., ::-1])

    video("original", film(1, rate=20), 20)
    video("upscaled", [cv2.resize(resized(p, (160, 90)), (480, 270)) for p in film(1, rate=20)], 20)
    video("rough", film(1, rate=20), 20, **ROUGH)
    video("jerky", film(1, rate=5), 5)
    video(
        "barred", [pasted(p, flat(0, (320, 240)), 0, 30, (320, 180)) for p in film(1, rate=20)], 20, **ROUGH
    )
    for price in "199", "189":
        video(f"price_{price}", [lettered(p, f"only {price} a month") for p in film(2)])
    write_talkie(folder / "talkie.mp4", film(3, 3), tune(1, 3), rate=RATE, **ROUGH)
    write_talkie(folder / "dub.mp4", film(4, 3), tune(2, 3), rate=RATE)
    write_talkie(folder / "dub_other.mp4", film(4, 3), tune(3, 3), rate=RATE)
    video("muted", film(3, 3))
    for name, seeds in {"english": [4], "english_french": [4, 5], "english_german": [4, 6]}.items():
        with_tracks(folder / f"{name}.mp4", film(5, 3), *seeds)
    video("plain", film(6))
    for words in "hello", "bonjour":
        with_subtitles(folder / f"{words}.mkv", folder / "plain.mp4", words)
    video("whole", film(7, 14, 5), 5, **ROUGH)
    video("ending_cut", film(7, 13.4, 5), 5)
    video("dog", film(8))
    photo("dog_photo.jpg", resized(film(8)[10], (640, 360)))
    video("beach", [pasted(p, q, 180, 10, (128, 72)) for p, q in zip(film(8), film(9), strict=True)])
    multiplex(folder / "multiplex.mkv", film(10), film(11))
    video("channel1", film(10))
    video("channel2", film(11))
    video("steady", film(12))
    video("flash", [np.full_like(p, 255) if number == 9 else p for number, p in enumerate(film(12))])
    ground, figure = film(13)[0], film(14)[0]
    for step in range(3):
        photo(f"burst_{step}.jpg", pasted(figure, ground, 100 + 4 * step, 60, (24, 44)))
    photo("march.png", bill("81.20"))
    photo("march_small.jpg", resized(bill("81.20"), (450, 600)))
    photo("october.png", bill("81.30"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "videos").mkdir()
    make_videos(folder / "videos")
    assert not Batch(workers=1).encode([folder / "videos"], folder / "db").failures
    return folder


@pytest.fixture(scope="module")
def found(archive):
    return find_duplicates(archive / "db", workers=1)


def stem(path):
    return Path(path).name.partition(".")[0]


def groups_of(found):
    return {stem(group.best): sorted(map(stem, group.members[1:])) for group in found.groups}


def differences(found, *pair):
    (match,) = (m for m in found.versions if {stem(m.query), stem(m.reference)} == set(pair))
    return match.differences


def test_only_copies_are_grouped_and_under_the_one_nearest_the_original(found):
    groups = groups_of(found)
    # Either of two videos with a track more may be the one that takes in the plain copy.
    assert [groups.pop(name, None) for name in ("hello", "bonjour")].count(["plain"]) == 1
    assert [groups.pop(name, None) for name in ("english_french", "english_german")].count(["english"]) == 1
    assert groups == {
        "original": ["barred", "jerky", "rough", "upscaled"],
        "talkie": ["muted"],
        "march": ["march_small"],
    }
    assert all(group.verified for group in found.groups)
    reasons = {stem(group.best): group.reason for group in found.groups}
    assert reasons["talkie"] == "the one with sound that another lacks"


def test_what_the_sources_tell_apart_is_listed_as_a_version(found):
    (price,) = differences(found, "price_199", "price_189")
    (left, top), _, (right, bottom), _ = price.region
    assert (price.kind, price.start, price.end) == ("overlay", 0, pytest.approx(2, abs=0.25))
    assert 0.1 < left < right < 0.3 and 0.75 < top < bottom < 0.95
    assert [d.kind for d in differences(found, "dub", "dub_other")] == ["sound"]
    assert [d.kind for d in differences(found, "english_french", "english_german")] == ["sound"]
    assert [d.kind for d in differences(found, "whole", "ending_cut")] == ["length"]
    assert differences(found, "hello", "bonjour") and differences(found, "march", "october")


def test_a_photo_and_a_programme_are_contained(found):
    contained = {(stem(m.query), stem(m.reference)) for m in found.overlaps if m.relation == "contained"}
    assert ("dog_photo", "dog") in contained
    assert contained & {("channel1", "multiplex"), ("channel2", "multiplex")}


def test_a_file_out_of_reach_is_marked_and_never_best(archive, tmp_path):
    names = ["original.mp4", "rough.mp4"]
    (tmp_path / "videos").mkdir()
    for name in names:
        shutil.copy(archive / "videos" / name, tmp_path / "videos")
    Batch(workers=1).encode([tmp_path / "videos"], tmp_path / "db")

    def outline(**options):
        (group,) = find_duplicates(tmp_path / "db", workers=1, **options).groups
        return [(stem(file.name), file.state) for file in group.files], group.verified, group.bytes_freed

    (tmp_path / "away").mkdir()
    shutil.move(tmp_path / "videos/original.mp4", tmp_path / "away")
    assert outline() == ([("rough", "best"), ("original", "out-of-reach")], False, 0)
    size = (tmp_path / "videos/rough.mp4").stat().st_size
    assert outline(sources=tmp_path / "away") == ([("original", "best"), ("rough", "verified")], True, size)
    shutil.rmtree(tmp_path / "videos")
    assert outline()[1:] == (False, 0)


def test_a_folder_of_videos_is_cleared_and_restored_by_command(archive, tmp_path, run, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    (videos := tmp_path / "videos").mkdir()
    for name in "original.mp4", "rough.mp4":
        shutil.copy(archive / "videos" / name, videos)
    result = run("cdva", "dedup", videos, "--json", "--quarantine", tmp_path / "held", "--workers", 1)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["files"][0]["video"] == str(videos / "original.mp4")
    assert [path.name for path in videos.iterdir()] == ["original.mp4"]
    assert run("cdva", "restore", tmp_path / "held").stdout == f"{videos / 'rough.mp4'}\n"
    assert sorted(path.name for path in videos.iterdir()) == ["original.mp4", "rough.mp4"]
