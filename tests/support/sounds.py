"""Generated sound, and videos that carry it."""

from fractions import Fraction

import av
import numpy as np

from support.footage import write_video

RATE = 16000


def tune(seed, seconds, speed=1.0, pitch=1.0):
    """Notes with overtones, as float samples. The notes depend on the seed alone."""
    random = np.random.default_rng(seed)
    starts = np.cumsum(random.uniform(0.1, 0.35, 2000)) - 0.35
    hertz, loudness = 180 * 2 ** random.uniform(0, 2.5, 2000), random.uniform(0.03, 0.2, 2000)
    clock = np.arange(round(seconds * RATE)) / RATE
    note = np.searchsorted(starts, clock * speed) - 1
    age = clock * speed - starts[note]
    waves = sum(np.sin(2 * np.pi * k * pitch * hertz[note] * clock) / k for k in range(1, 5))
    return (waves * loudness[note] * np.minimum(age * 100, 1) * np.exp(-5 * age)).astype(np.float32)


def add_sound(container, samples, codec="aac", rate=44100, start=0.0, language=None):
    """Add a stream, and return its packets. They can be written once every stream has been added."""
    stream = container.add_stream(codec, rate, layout="stereo")
    if language:
        stream.metadata["language"] = language

    def packets():
        frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], "fltp", "mono")
        frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), round(start * RATE)
        yield from stream.encode(frame) + stream.encode(None)

    return packets()


def write_talkie(path, pictures, samples, *, codec="aac", sound_rate=44100, start=0.0, **video):
    """Write pictures with one soundtrack, and return `path`."""

    def prepare(container, _):
        container.mux(list(add_sound(container, samples, codec, sound_rate, start)))

    return write_video(path, pictures, prepare=prepare, **video)
