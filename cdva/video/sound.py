"""Decoding a soundtrack into spectrograms on the picture's clock."""

from contextlib import suppress

import av
from av.audio.stream import AudioStream

from cdva.video.spectrogram import SAMPLE_RATE, Analyser, Spectrogram
from cdva.video.timeline import Clock

# Timestamps wander by this much with no sample lost.
_JITTER_SECONDS = 0.1
# Resampling a packet at a time would cost more than decoding it.
_BATCH_SECONDS = 0.5
_RESAMPLING = {"filter_size": "16"}


class _Stretch:
    """Sound of one format, with no sample missing."""

    def __init__(self, start: float, first: av.AudioFrame) -> None:
        self.end = start
        self._format = _format_of(first)
        self._waiting = av.AudioFifo()
        self._resampler = av.AudioResampler("fltp", "mono", SAMPLE_RATE, options=_RESAMPLING, threads=1)
        self._analyser = Analyser(start)

    def goes_on_with(self, frame: av.AudioFrame, time: float) -> bool:
        return abs(time - self.end) <= _JITTER_SECONDS and _format_of(frame) == self._format

    def push(self, frame: av.AudioFrame) -> list[Spectrogram]:
        self.end += frame.samples / frame.sample_rate
        frame.pts = None
        self._waiting.write(frame)
        return self.flush() if self._waiting.samples >= _BATCH_SECONDS * frame.sample_rate else []

    def flush(self) -> list[Spectrogram]:
        batch = self._waiting.read()
        resampled = self._resampler.resample(batch) if batch else []
        return [rows for mono in resampled for rows in self._analyser.push(mono.to_ndarray()[0])]


def _format_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


class SoundDecoder:
    """Takes one stream's packets as they come between the pictures'. What does not decode leaves a gap."""

    def __init__(self, stream: AudioStream) -> None:
        self.index = stream.index
        self._codec = stream.codec_context
        self._codec.thread_count = 1
        self._tick = stream.time_base.numerator / stream.time_base.denominator
        self._stretch: _Stretch | None = None
        self._ready: list[Spectrogram] = []

    def push(self, packet: av.Packet | None, clock: Clock) -> None:
        """Decode a packet, or with None what the decoder still holds."""
        # PyAV refuses a layout that it cannot mix with a ValueError.
        with suppress(av.FFmpegError, ValueError):
            for frame in self._codec.decode(packet):
                if frame.samples and frame.sample_rate:
                    self._add(frame, None if frame.pts is None else clock.place(frame.pts * self._tick))
            if packet is None and self._stretch:
                self._ready += self._stretch.flush()

    def take(self) -> list[Spectrogram]:
        ready, self._ready = self._ready, []
        return ready

    def _add(self, frame: av.AudioFrame, time: float | None) -> None:
        stretch = self._stretch
        if time is None:
            time = stretch.end if stretch else 0.0
        if not (stretch and stretch.goes_on_with(frame, time)):
            ended, stretch = stretch, _Stretch(time, frame)
            self._stretch = stretch
            self._ready += ended.flush() if ended else []
        self._ready += stretch.push(frame)
