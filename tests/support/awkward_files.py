"""Writers of awkward but ordinary files. `KINDS` maps a file name to a function of (path, pictures)."""

import io
import struct
from fractions import Fraction
from functools import partial

import av
import numpy as np
from PIL import Image

from support.editing import RATE, resized
from support.footage import hdr_frame, remux, shifted, write_video

SIZE = (320, 136)


def turned_by_tag(path, pictures, degrees, mirrored=False, pixel_aspect=1):
    def tag(container, stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)

    stored = [np.rot90(picture[:, :: -1 if mirrored else 1], -degrees // 90) for picture in pictures]
    height, width = stored[0].shape[:2]
    write_video(path, (resized(picture, (width // pixel_aspect, height)) for picture in stored), prepare=tag)


def anamorphic(path, pictures, size, **how):
    def tag(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(*SIZE) / Fraction(*size)

    write_video(path, (resized(picture, size) for picture in pictures), prepare=tag, **how)


def interlaced(path, pictures, codec):
    woven = [picture.copy() for picture in pictures]
    for frame, following in zip(woven, pictures[1:], strict=False):
        frame[1::2] = following[1::2]
    write_video(path, woven, codec=codec, options={"flags": "+ildct+ilme"})


def high_dynamic_range(path, pictures, transfer):
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx265", RATE, {"preset": "ultrafast", "x265-params": "log-level=none"}
        )
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *SIZE, "yuv420p10le"
        codec.colorspace, codec.color_primaries, codec.color_trc = 9, 9, {"pq": 16, "hlg": 18}[transfer]
        for number, picture in enumerate(pictures):
            frame = hdr_frame(picture, transfer)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def thinned_at_first(pictures):
    """The numbers of the frames to keep, so uneven that counting frames gives wrong times."""
    return [number for number in range(len(pictures)) if number % 3 == 0 or number > 45]


def variable_rate(path, pictures):
    kept = thinned_at_first(pictures)
    write_video(path, [pictures[number] for number in kept], times=np.divide(kept, RATE))


def variable_rate_mpeg2(path, pictures):
    """MPEG-2 allows only a few rates, so the times are changed afterwards, as when a DVD is ripped."""
    kept = thinned_at_first(pictures)

    def retime(number, packet):
        packet.pts = packet.dts = round(kept[number] / RATE / packet.time_base)

    source = write_video(path.with_name("source.mkv"), [pictures[n] for n in kept], codec="mpeg2video")
    remux(source, path, retime)


def starting_at(path, pictures, seconds):
    shifted(write_video(path.with_name("source.mp4"), pictures), path, seconds)


def trimmed_by_edit_list(path, pictures):
    starting_at(path, pictures[:-21:-1] + pictures, -20 / RATE)


def spliced(path, pictures, second_start, second_size=SIZE):
    first, second = path.with_name("first.ts"), path.with_name("second.ts")
    starting_at(first, pictures[:40], 100)
    starting_at(second, [resized(picture, second_size) for picture in pictures[40:]], second_start)
    path.write_bytes(first.read_bytes() + second.read_bytes())


def with_zero_timestamps(path, pictures):
    data = bytearray(write_video(path, pictures, codec="libvpx-vp9").read_bytes())
    position = 32
    while position < len(data):
        data[position + 4 : position + 12] = bytes(8)
        position += 12 + struct.unpack_from("<I", data, position)[0]
    path.write_bytes(data)


def claiming_101_hours(path, pictures):
    data = bytearray(write_video(path, pictures, codec="mpeg4", options={"bf": "2"}).read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, 101 * 3600 * RATE)
    path.write_bytes(data)


def with_longer_sound(path, pictures):
    def add_sound(container, stream):
        sound = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 5 * 8000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(sound.encode(silence) + sound.encode(None))

    write_video(path, pictures, prepare=add_sound)


def with_larger_cover(path, pictures):
    poster = Image.fromarray(resized(pictures[0], (600, 600)))

    def add_cover(container, stream):
        if path.suffix == ".mkv":
            poster.save(png := io.BytesIO(), "png")
            container.add_attachment("cover.png", "image/png", png.getvalue())
        else:
            cover = container.add_stream("png", width=600, height=600, pix_fmt="rgb24")
            cover.disposition = av.stream.Disposition.attached_pic.value
            container.mux(cover.encode(av.VideoFrame.from_image(poster)) + cover.encode(None))

    write_video(path, pictures, prepare=add_cover)


def with_latin1_tags(path, pictures):
    def tag(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "MARKER"

    path.write_bytes(
        write_video(path, pictures, prepare=tag).read_bytes().replace(b"MARKER", b"caf\xe9\xff\xfe")
    )


KINDS = {
    "clean.mp4": write_video,
    "turned-90.mp4": partial(turned_by_tag, degrees=90),
    "turned-180.mov": partial(turned_by_tag, degrees=180),
    "turned-270.mp4": partial(turned_by_tag, degrees=270),
    "turned-90.mkv": partial(turned_by_tag, degrees=90),
    "mirrored.mp4": partial(turned_by_tag, degrees=0, mirrored=True),
    "mirrored-and-turned.mp4": partial(turned_by_tag, degrees=90, mirrored=True),
    "anamorphic-and-turned.mp4": partial(turned_by_tag, degrees=270, pixel_aspect=2),
    "anamorphic.mkv": partial(anamorphic, size=(160, 136)),
    "1080-by-1080.mp4": partial(anamorphic, size=(1080, 1080), options={"preset": "ultrafast"}),
    "odd-sides.webm": partial(anamorphic, size=(321, 137), codec="libvpx-vp9"),
    "interlaced-h264.ts": partial(interlaced, codec="libx264"),
    "interlaced-mpeg2.mpg": partial(interlaced, codec="mpeg2video"),
    "10-bit-hevc.mp4": partial(write_video, codec="libx265", pix_fmt="yuv420p10le"),
    "pq.mp4": partial(high_dynamic_range, transfer="pq"),
    "hlg.mp4": partial(high_dynamic_range, transfer="hlg"),
    "variable-rate.mp4": variable_rate,
    "variable-rate-mpeg2.mkv": variable_rate_mpeg2,
    "late-start.mkv": partial(starting_at, seconds=600),
    "edit-list.mp4": trimmed_by_edit_list,
    "clock-wraps.ts": partial(starting_at, seconds=2**33 / 90000 - 1.5),
    "clock-jumps-back.ts": partial(spliced, second_start=5),
    "clock-leaps-ahead.ts": partial(spliced, second_start=5000),
    "size-changes.ts": partial(spliced, second_start=101.6, second_size=(480, 204)),
    "no-timestamps.h264": write_video,
    "zero-timestamps.ivf": with_zero_timestamps,
    "wrong-header.avi": claiming_101_hours,
    "no-duration-one-keyframe.webm": partial(
        write_video, codec="libvpx-vp9", options={"g": "1000"}, container_options={"live": "1"}
    ),
    "longer-sound.mp4": with_longer_sound,
    "cover-art.mp4": with_larger_cover,
    "cover-art.mkv": with_larger_cover,
    "latin1-tags.mkv": with_latin1_tags,
}
