import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.footage import number_of, numbered, scene, texture, write_video

from cdva import CdvaError, Scoring, Settings, encode
from cdva.codec import dumps
from cdva.descriptor import Box, Descriptor, Header, Keyframe, Model, Scfv, Segment, Source, Trailer
from cdva.encoder import samplers
from cdva.errors import ModelError
from cdva.matching import PreparedVideo, compare
from cdva.matching.paper import video_similarity
from cdva.video import open_video

SIZE = (160, 96)
SMALL_NIP = Settings("nip", backbone="mobilenetv3_large_100")
SMALL_TNIP = Settings("tnip", backbone="r3d-18-inflated", components="region")


def sampled(path, settings):
    sampler = samplers.make_sampler(settings.resolved_profile(), settings.point())
    with open_video(path) as video:
        taken = [item for frame in video.frames(None) for item in sampler.push(frame)]
        return taken + list(sampler.finish(video.trailer().duration_ms))


def keyframe_numbers(path, settings):
    return [sample.time_ms // 40 for sample, views in sampled(path, settings) if views]


@pytest.fixture(scope="module")
def two_stills(tmp_path_factory):
    pictures = [texture(1, *SIZE)] * 19 + [texture(2, *SIZE) // 3] * 21
    return write_video(tmp_path_factory.mktemp("stills") / "two.mp4", pictures)


@pytest.mark.parametrize(("point", "stride", "after_cut"), [(16, 9, 27), (64, 7, 21), (256, 5, 20)])
def test_keyframes_lie_on_the_stride(two_stills, point, stride, after_cut):
    assert keyframe_numbers(two_stills, Settings("nip", point)) == [0, after_cut]
    assert keyframe_numbers(two_stills, Settings("nip", point, sampling="uniform")) == list(
        range(0, 40, stride)
    )


def test_a_slow_change_is_measured_from_the_last_keyframe(tmp_path):
    ramp = np.broadcast_to(np.linspace(10, 160, SIZE[0])[None, :, None], (SIZE[1], SIZE[0], 3))
    path = write_video(tmp_path / "fade.mp4", [(ramp + number / 5).astype(np.uint8) for number in range(200)])
    gaps = np.diff(keyframe_numbers(path, Settings("nip")))
    assert len(gaps) and gaps.min() > 9


@pytest.mark.parametrize("profile", ["nip", "tnip"])
def test_the_track_goes_on_through_a_slide_show(tmp_path, profile):
    times = [0, 0.04, 3, 6, 6.04]
    path = write_video(tmp_path / "slides.mkv", [texture(n, *SIZE) for n in range(5)], times=times)
    gaps = np.diff([sample.time_ms for sample, _ in sampled(path, Settings(profile))])
    assert gaps.sum() >= 6000 and gaps.min() > 0 and gaps.max() <= 450


def test_each_keyframe_gets_the_clip_around_it(tmp_path, monkeypatch):
    monkeypatch.setattr(samplers, "clip_picture", lambda frame, side: np.array(number_of(frame)))
    taken = sampled(write_video(tmp_path / "a.mp4", numbered(70)), Settings("tnip", sampling="uniform"))
    clips = {sample.time_ms // 40: views[0].clip.tolist() for sample, views in taken if views}
    firsts = {0: 0, 9: 0, 18: 3, 27: 12, 36: 21, 45: 30, 54: 39, 63: 39}
    assert clips == {number: list(range(first, first + 31, 2)) for number, first in firsts.items()}


@pytest.mark.parametrize("settings", [SMALL_NIP, SMALL_TNIP], ids=["nip", "tnip"])
def test_an_excerpt_is_found_and_placed(tmp_path, settings):
    shots = [picture // (1 + seed % 2) for seed in (1, 2) for picture in scene(seed, 3)]
    films = {"reference": shots, "query": shots[30:130], "other": scene(7, 3)}
    reference, query, other = (
        PreparedVideo(encode(write_video(tmp_path / f"{name}.mp4", pictures), settings, threads=1))
        for name, pictures in films.items()
    )
    found, unrelated = compare(query, reference), compare(query, other)
    assert found.match and not unrelated.match and 1 >= found.score > unrelated.score >= 0
    assert found.score == pytest.approx(video_similarity(query, reference), abs=1e-6)
    (segment,) = found.segments
    assert segment.reference_start - segment.query_start == pytest.approx(1.2, abs=0.1)
    reranked = [compare(query, video, Scoring(rerank=True)).score for video in (reference, other)]
    assert reranked[0] - reranked[1] > found.score - unrelated.score
    assert Settings.for_header(query.descriptor.header).header() == query.descriptor.header


def test_tnip_describes_an_image_even_a_blank_one(tmp_path):
    cv2.imwrite(str(path := tmp_path / "black.png"), np.zeros((9, 700, 3), np.uint8))
    descriptor = encode(path, SMALL_TNIP)
    (keyframe,) = descriptor.keyframes
    assert (keyframe.size, keyframe.box, keyframe.deep.shape) == ((640, 8), Box(), (512,))
    assert compare(
        PreparedVideo(descriptor), PreparedVideo(descriptor), Scoring("deep")
    ).score == pytest.approx(1, abs=1e-4)


def test_a_passed_ceiling_is_reported_not_enforced(tmp_path, caplog):
    path = write_video(tmp_path / "fast.mp4", scene(1, 2, 100), rate=100)
    descriptor = encode(path, replace(SMALL_NIP, sampling="uniform"), threads=2)
    assert len(descriptor.keyframes) == 23 and len(dumps(descriptor)) > 4 * 16384
    assert "fast.mp4" in caplog.text and "ceiling of 65,536" in caplog.text


def video_of(*keyframes):
    """Each keyframe is given as its eight deep bits and the numbers of its Gaussians."""
    described = []
    for bits, gaussians in keyframes:
        scfv = Scfv(np.uint16(gaussians), np.zeros(len(gaussians), np.uint32))
        described.append(Keyframe(0, Box(), (1, 1), scfv, np.uint16(list(map(int, bits))), None))
    trailer = Trailer(Source("v", 0, 1, 1, b""), 1, ((0, 1),))
    header = Header(Model("nip", "", "", 8, 1), 16)
    return PreparedVideo(Descriptor(header, (Segment(0, 1, tuple(described), 0, ()),), trailer))


def test_equation_1_takes_the_maximum_of_the_fused_pairs():
    query = video_of(("00000000", range(16)))
    # Cosines 0.75, 0.5 and 0; shares of Gaussians 0, 9/16 and 1.
    reference = video_of(("10000000", range(16, 32)), ("11000000", range(7, 23)), ("11110000", range(16)))
    scores = [video_similarity(query, reference, Scoring(name)) for name in ("deep", "scfv")]
    assert scores == pytest.approx([0.75, 1])
    without_first = video_of(("11000000", range(7, 23)), ("11110000", range(16)))
    assert video_similarity(query, without_first) == pytest.approx(0.75 * 0.5 + 0.25 * 0.75)
    assert video_similarity(query, video_of(("11111111", range(16, 32)))) == 0
    assert video_similarity(query, video_of()) == 0


@pytest.mark.parametrize(
    ("components", "dimension", "variant"),
    [
        (None, 1024, ""),
        ("temporal, spatial,region", 1024, ""),
        ("spatial,region", 512, "components=region,spatial"),
        ("spatial,temporal", 1024, "components=spatial,temporal"),
    ],
)
def test_components_are_part_of_the_model(components, dimension, variant):
    header = Settings("tnip", components=components).header()
    assert (header.model.deep_dimension, header.model.variant) == (dimension, variant)
    assert Settings.for_header(header).header() == header


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"profile": "nip", "operating_point": 1}, "16, 64, 256, not 1"),
        ({"profile": "tnip", "operating_point": 1}, "16, 64, 256, not 1"),
        ({"profile": "nip", "sampling": "random"}, "histogram, uniform"),
        ({"sampling": "uniform"}, "for the nip and tnip profiles"),
        ({"profile": "nip", "components": "spatial"}, "for the tnip profile"),
        ({"profile": "tnip", "components": "spatial,colour"}, "not colour"),
        ({"profile": "tnip", "components": ""}, "not nothing"),
        ({"profile": "tnip", "backbone": "vgg16"}, "r3d-18-inflated"),
        ({"profile": "tnip", "weights": "no-such-file"}, "cannot read the weights"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(CdvaError, match=cause):
        Settings(**options)


def test_an_unknown_scoring_and_a_backbone_without_tables_are_refused():
    with pytest.raises(CdvaError, match="fused, deep, scfv"):
        Scoring("sift")
    with pytest.raises(ModelError, match="cdva train"):
        Settings("nip", backbone="resnet18").header()


def test_settings_do_not_import_torch():
    code = "import sys, cdva; cdva.Settings('tnip').header(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
