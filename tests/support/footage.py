"""Generated footage, and the means to write and read it."""

import io
import itertools
import os
import shutil
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from cdva.video import open_video
from support.synthetic_descriptors import change


def texture(seed, width, height):
    """A picture with smooth colour and many sharp shapes, different for every seed."""
    random = np.random.default_rng(seed)
    coarse = random.integers(40, 216, (height // 40 + 2, width // 40 + 2, 3), np.uint8)
    picture = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width * height // 500):
        centre = random.integers(0, (width, height))
        colour = random.integers(0, 256, 3).tolist()
        if random.random() < 0.4:
            cv2.circle(picture, centre.tolist(), int(random.integers(2, 9)), colour, -1, cv2.LINE_AA)
        else:
            corners = (centre + random.integers(-14, 15, (3, 2))).astype(np.int32)
            cv2.fillPoly(picture, [corners], colour, cv2.LINE_AA)
    return picture


def scene(seed=0, seconds=2.0, rate=25, size=(320, 180)):
    """One shot as a list of RGB arrays: a camera pans over a texture while a patch moves across it.

    The picture depends on the seed, the size and the time alone, so other rates show the same footage.
    """
    width, height = size
    world = texture(seed, 2 * width, 2 * height)
    patch = texture(seed + 1_000_003, max(width // 5, 1), max(height // 4, 1))
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, 4)
    pictures = []
    for number in range(round(seconds * rate)):
        pan_x, pan_y, x, y = (
            1 + np.sin(phases + np.array([0.37, 0.23, 1.1, 0.83]) * number / float(rate))
        ) / 2
        shift = np.array([[1, 0, -pan_x * width], [0, 1, -pan_y * height]])
        picture = cv2.warpAffine(world, shift, size, borderMode=cv2.BORDER_REFLECT)
        left, top = int(x * (width - patch.shape[1])), int(y * (height - patch.shape[0]))
        picture[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
        pictures.append(picture)
    return pictures


def write_video(
    path,
    pictures,
    rate=25,
    codec="libx264",
    options=None,
    *,
    pix_fmt="yuv420p",
    times=None,
    format=None,
    container_options=None,
    prepare=None,
):
    """Encode RGB arrays, and return `path`.

    `times` gives each picture's seconds, for a variable rate. `prepare(container, stream)` may set tags or
    add streams before the first picture.
    """
    pictures = iter(pictures)
    first = next(pictures)
    rate = Fraction(rate).limit_denominator(1001)
    defaults = {
        "libx264": {"preset": "veryfast", "crf": "18"},
        "libx265": {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none"},
        "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "20", "b": "0"},
    }.get(codec, {"b": "2M"})
    with av.open(f"file:{os.fspath(path)}", "w", format, container_options=container_options) as container:
        stream = container.add_stream(codec, rate, defaults | (options or {}))
        stream.codec_context.height, stream.codec_context.width = first.shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.thread_count = 1
        stream.codec_context.time_base = time_base = 1 / rate if times is None else Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for number, picture in enumerate(itertools.chain([first], pictures)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = number if times is None else round(times[number] * 1000)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def ffmpeg(*arguments):
    """Run the command, for what PyAV cannot write, or skip the test."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def read_frames(source, size=None, interval=None, limit=None):
    """Return a clip's frames as RGB arrays, at `size` (width, height) or at their own."""
    with open_video(source) as video:
        frames = itertools.islice(video.frames(interval), limit)
        return [frame.rgb(*(size or (frame.width, frame.height))) for frame in frames]


def hdr_frame(picture, transfer):
    """Set a picture into BT.2100 with its white at the reference white, as broadcasters do."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (picture / 255) ** 2.4 @ to_bt2020.T + 1e-6
    if transfer == "pq":
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        light = nits / 1000 * (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(light <= 1 / 12, np.sqrt(3 * light), bright)
    frame = av.VideoFrame.from_ndarray(np.uint16(signal * 65535), "rgb48le")
    return frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range=1)


def rms(first, second):
    """The root mean square difference of two pictures, or of two lists of them."""
    return float(np.sqrt(np.mean((np.asarray(first, np.float32) - np.asarray(second, np.float32)) ** 2)))


def numbered(count, size=(160, 96), first=0):
    """Moving pictures whose top rows spell their number in binary, for `number_of` to read."""
    pictures = scene(1, count / 25, 25, size)
    for number, picture in enumerate(pictures, first):
        bits = np.uint8([[255 * (number >> bit & 1) for bit in range(10)]])
        band = cv2.resize(bits, (size[0], size[1] // 6), interpolation=cv2.INTER_NEAREST)
        picture[: len(band)] = band[..., None]
    return pictures


def number_of(frame):
    """The number that `numbered` wrote into a frame."""
    return sum(1 << bit for bit, grey in enumerate(frame.rgb(10, 12)[0, :, 1]) if grey > 127)


def read_numbered(source, interval=None, threads=None):
    """Return the times and the numbers of a numbered clip's frames, and its trailer."""
    with open_video(source, threads) as video:
        times, numbers = zip(
            *((frame.time, number_of(frame)) for frame in video.frames(interval)), strict=True
        )
        return np.array(times), np.array(numbers), video.trailer()


def less_detail(trailer):
    """A trailer without the one fact that depends on the very pixels decoded."""
    return change(trailer, "source.facts.detail", lambda _: 0)


def remux(source, path, edit, container_options=None):
    """Copy a clip's video packets to `path`, each after `edit(number, packet)` has changed it."""
    with av.open(source) as clip, av.open(path, "w", container_options=container_options) as copy:
        stream = copy.add_stream_from_template(clip.streams.video[0])
        for number, packet in enumerate(packet for packet in clip.demux(video=0) if packet.size):
            edit(number, packet)
            packet.stream = stream
            copy.mux(packet)
    return path


class Unseekable:
    """Bytes that can only be read on, as from a pipe."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read


def shifted(source, path, seconds, **container_options):
    """Copy a clip to `path` with its clock `seconds` later."""

    def shift(number, packet):
        ticks = round(seconds / packet.time_base)
        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks

    return remux(source, path, shift, container_options)


def zeroed(path, first, last):
    """The file's bytes, with zeros from the middle of packet `first` to the start of packet `last`."""
    with av.open(path) as container:
        packets = [packet for packet in container.demux() if packet.size]
    start, end = packets[first].pos + packets[first].size // 2, packets[last].pos
    data = path.read_bytes()
    return io.BytesIO(data[:start] + bytes(end - start) + data[end:])
