"""Sound gets into the descriptor on the pictures' clock, from any kind of source, within its bytes."""

import io

import numpy as np
import pytest
from support.footage import Unseekable, scene, write_video
from support.sounds import RATE, add_sound, tune, write_talkie

from cdva.codec import DescriptorFile, dumps
from cdva.encoder import Settings, StreamEncoder, encode
from cdva.matching.results import SharedSegment
from cdva.matching.sound import align_by_sound, compare_runs, compare_sound
from cdva.video import open_video, read_sound

PICTURES = scene(1, 6, 5, (96, 64))
WHOLE = [SharedSegment(0, 6, 0, 6, 1.0)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_talkie(tmp_path_factory.mktemp("sound") / "a.mp4", PICTURES, tune(1, 6), rate=5)


def beep_times(descriptor):
    """The moments at which the sound is loudest, a second or more apart."""
    runs = [run for segment in descriptor.segments for run in segment.sound]
    times = np.concatenate([run.start_ms / 1000 + 0.08 * np.arange(len(run.levels)) for run in runs])
    loud = times[np.concatenate([run.decibels().max(axis=1) for run in runs]) > 55]
    return [group.mean() for group in np.split(loud, np.nonzero(np.diff(loud) > 1)[0] + 1)]


def beep(at, seconds):
    clock = np.arange(seconds * RATE) / RATE
    return 0.3 * np.sin(2 * np.pi * 800 * clock) * (np.abs(clock - at) < 0.1)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [("mkv", "libopus", 48000), ("ts", "mp2", 32000), ("avi", "pcm_s16le", 8000), ("flv", "aac", 22050)],
)
def test_a_copy_through_a_pipe_has_the_same_sound(original, tmp_path, suffix, codec, rate):
    path = write_talkie(
        tmp_path / f"b.{suffix}",
        PICTURES,
        0.2 * tune(1, 6),
        codec=codec,
        sound_rate=rate,
        rate=5,
        options={"bf": "0"},
    )
    found = compare_sound(encode(Unseekable(path.read_bytes())), encode(original), WHOLE)
    assert found.sound == "same" and found.agreeing > 5


def test_the_sound_takes_at_most_64_bytes_a_second_whatever_the_threads(tmp_path):
    shots = [picture for seed in range(30) for picture in scene(seed, 0.8, 5, (96, 64))]
    path = write_talkie(tmp_path / "a.mkv", shots, tune(1, 24), codec="flac", sound_rate=RATE, rate=5)
    descriptor = encode(path, threads=1)
    assert encode(path, threads=3) == descriptor
    with DescriptorFile("a", io.BytesIO(dumps(descriptor))) as file:
        sizes = [file.block_sizes(index) for index in range(len(file.directory))]
    assert 30 * 24 < sum(size["sound"] + 7 for size in sizes) <= 64 * 24
    assert sum(size["colour"] for size in sizes) <= 8 * 24
    assert sum(len(run.levels) for segment in descriptor.segments for run in segment.sound) == 296


def test_sound_that_starts_late_and_goes_over_a_splice_keeps_its_time(tmp_path):
    path = write_talkie(tmp_path / "a.ts", PICTURES, beep(2, 5), codec="mp2", start=1, rate=5)
    assert beep_times(encode(path)) == pytest.approx([3], abs=0.06)
    assert beep_times(encode(io.BytesIO(path.read_bytes() * 2))) == pytest.approx([3, 9], abs=0.06)


def test_a_song_is_kept_after_its_only_picture(original, tmp_path):
    cover = encode(write_talkie(tmp_path / "a.mp4", PICTURES[:1], tune(1, 6)))
    assert cover.duration == 0.04
    assert align_by_sound(cover, encode(original)).score > 0.8


def test_each_soundtrack_is_listed_and_can_be_read(original, tmp_path):
    def two_languages(container, _):
        english, french = (
            add_sound(container, tune(2, 6), language="eng"),
            add_sound(container, tune(1, 4), "ac3", 48000, language="fra"),
        )
        container.mux([*english, *french])

    path = write_video(tmp_path / "a.mkv", PICTURES, 5, prepare=two_languages)
    streams = encode(path).trailer.source.facts.sound
    assert [(one.codec, one.language, one.channels, one.sample_rate) for one in streams] == [
        ("aac", "eng", 2, 44100),
        ("ac3", "fra", 2, 48000),
    ]
    assert [one.duration_ms for one in streams] == pytest.approx([6000, 4000], abs=100)
    assert streams[1].bit_rate == pytest.approx(192_000, rel=0.02)
    start = [SharedSegment(0, 4, 0, 4, 1.0)]
    answers = [compare_runs(read_sound(path, index), read_sound(original), start).sound for index in range(3)]
    assert answers == ["different", "same", "one-sided"]


def test_a_stream_encoder_gives_its_recent_sound(original):
    with open_video(original, sound=True) as video, StreamEncoder(None, Settings()) as encoder:
        for frame in video.frames():
            encoder.push(frame)
        recent = encoder.sound_between(2000, 5000)
    assert compare_runs(recent, read_sound(original), [SharedSegment(0, 3, 2, 5, 1.0)]).agreeing > 2.4
