"""One pass over a source: packets in, timed pictures out, faults noted."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from typing import NamedTuple

import av

from cdva.descriptor import MAX_TIME_MS
from cdva.files import usable_cores
from cdva.video.facts import StreamFacts
from cdva.video.shortcuts import Thinner, fast_options
from cdva.video.sound import SoundDecoder
from cdva.video.sources import DECODER_LIMITS, Input, describe
from cdva.video.spectrogram import Spectrogram
from cdva.video.streams import as_fraction, check_stated_size, choose_programme, is_image
from cdva.video.timeline import Clock, Coverage

MAX_BAD_PACKETS = 3000
MAX_FAILED_READS = 10_000
MAX_THREADS = 16
LARGE_PICTURE = 800_000

_LONGEST_PACKET_OVERHEAD = 4096
# The packets of a page all give its position, so a longer step after a failed read is a loss.
_LONGEST_OGG_PAGE = 65307
_JPEG_STREAM_SUFFIXES = (".mjpeg", ".mjpg")
# The MPEG-TS demuxer asks to be called again after each 64 KiB in which it finds no packet.
_PASSING_READ_ERRORS = (av.InvalidDataError, av.error.BlockingIOError)


class Decoded(NamedTuple):
    """A picture, its seconds from the first frame, and the shape of its pixels."""

    time: float
    picture: av.VideoFrame
    pixel_aspect: Fraction


def _thread_count(codec: av.VideoCodecContext, cores: int) -> int:
    if codec.width * codec.height <= LARGE_PICTURE:
        return max(cores - 1, 1)  # The work on small frames costs as much as decoding them.
    # Large frames wait long for one another, so it takes more threads to keep the cores busy. dav1d's do not.
    return cores if cores == 1 or codec.name == "libdav1d" else 2 * cores


class Decoder:
    def __init__(
        self, source: Input, threads: int | None, programme: int | None = None, sound: int | None = None
    ) -> None:
        """`sound` is the index among the programme's soundtracks of the one to decode, if any."""
        self._source = source
        with ExitStack() as resources:
            self._container = source.open(resources)
            chosen = choose_programme(self._container, source, programme)
            self.stream_facts = StreamFacts(self._container, chosen, source.photo)
            self._resources = resources.pop_all()
        self._stream = chosen.video
        heard = [] if sound is None else chosen.sound[sound : sound + 1]
        self._sound = SoundDecoder(heard[0]) if heard and heard[0].codec_context else None
        self._codec = self._stream.codec_context
        self._codec.options = dict(DECODER_LIMITS)
        # Frame threads only: slice threads turn off the concealment of damage, and so change the output.
        self._codec.thread_type = "FRAME"
        self._codec.thread_count = min(_thread_count(self._codec, threads or usable_cores()), MAX_THREADS)
        self._format = self._container.format.name
        self._is_image = is_image(self._container)
        self._clock = Clock(self._container, self._stream)
        self._pixel_aspect = as_fraction(self._stream.sample_aspect_ratio)
        codec_aspect = as_fraction(self._codec.sample_aspect_ratio)
        self._container_overrides = self._pixel_aspect not in (None, codec_aspect)
        self._size: tuple[int, int] | None = None
        self._bad_packets = 0
        self._count = 0
        self._next_stamp = 0
        self._last_ms = -1
        self._zero: int | None = None
        self.coverage = Coverage()
        self.expected_duration = self._stated_duration()

    @property
    def offset(self) -> float:
        """The container's own time of the first frame, in seconds."""
        invented = self._clock.decoding_order_only or self._zero is None
        return 0.0 if invented else self._clock.seconds(self._zero or 0)

    @property
    def is_still(self) -> bool:
        return self._is_image and self._count == 1

    @property
    def seeks_exactly(self) -> bool:
        """Whether the container has an index of true display times."""
        indexed = self._format.startswith(("mov", "matroska"))
        return indexed and not (self._clock.decoding_order_only or self._clock.spliced or self._is_image)

    def close(self) -> None:
        self._resources.close()

    def seek(self, seconds: float) -> bool:
        """Move to a keyframe near `seconds`, once the first frame is known, and tell whether that worked."""
        assert self._zero is not None
        try:
            self._container.seek(self._zero + self._clock.ticks(seconds), stream=self._stream)
        except (av.FFmpegError, OSError):
            return False
        self._clock = Clock(self._container, self._stream)
        self.coverage = Coverage()
        self._last_ms = -1
        return True

    def pictures(self, interval: float | None) -> Iterator[Decoded]:
        """Decode in display order: everything, or enough for one frame every `interval` seconds."""
        thinner, shortcuts = None, {}
        if interval is not None and not self._is_image:
            shortcuts = fast_options(self._container, self._stream, interval)
            self._codec.options |= shortcuts
            thinner = Thinner(self._stream, self._clock, interval)
        first_packet = packet = None
        for packet in self._packets():
            if first_packet is None:
                first_packet = packet
            if thinner is None or self._thin(packet, thinner):
                yield from self._decode(packet)
            if self._bad_packets >= MAX_BAD_PACKETS:
                break
        yield from self._decode(None)
        if (
            "skip_frame" in shortcuts
            and packet is not None
            and not (packet.is_discard or self.coverage.damaged)
        ):
            self._note_skipped(packet)  # The video ends with it, whether or not it was decoded.
        self.coverage.finish()
        if self._source.cut_off:
            self.coverage.add_fault()
        if not self._count:
            if first_packet is not None:
                check_stated_size(self._stream, first_packet, self._source)
            raise self._source.error(self._why_no_frame())

    def take_sound(self) -> list[Spectrogram]:
        """Return the sound read since the last call, timed from the first frame, which must be known."""
        zero_ms = round(1000 * self._clock.seconds(self._zero or 0))
        return [piece.shifted(-zero_ms) for piece in self._sound.take()] if self._sound else []

    def skip_pictures(self) -> None:
        """Read to the end, decoding no picture but the first, from which times count."""
        for packet in self._packets():
            if self._zero is None:
                list(self._decode(packet))
        if self._zero is None:
            list(self._decode(None))

    def _thin(self, packet: av.Packet, thinner: Thinner) -> bool:
        """Tell whether the decoder should get the packet."""
        spare = thinner.can_spare(packet)
        if spare:
            self._note_skipped(packet)
        if thinner.decoder_skips:
            self._codec.skip_frame = "NONREF" if spare else "DEFAULT"
        return thinner.decoder_skips or not spare

    def _note_skipped(self, packet: av.Packet) -> None:
        if packet.pts is not None:
            self.coverage.add_skipped(*map(self._clock.seconds, (packet.pts, packet.duration or 0)))

    def _packets(self) -> Iterator[av.Packet]:
        """Yield the video's packets with continuous times."""
        packets = self._demux()
        if self._format.endswith("_pipe") and not self._source.name.lower().endswith(_JPEG_STREAM_SUFFIXES):
            # What follows a photo in its file is a preview, a gain map or a depth map.
            packets = itertools.islice(packets, 1)
        skips_damage_silently = self._format.startswith(("matroska", "flv"))
        read_up_to = 0
        bytes_lost = False
        for packet in packets:
            if skips_damage_silently and packet.pos is not None:
                bytes_lost |= 0 < read_up_to < packet.pos - _LONGEST_PACKET_OVERHEAD
                # Laced packets all give the position of their block; transparency comes as side data.
                read_up_to = max(read_up_to, packet.pos) + packet.size
                read_up_to += sum(extra.data_size for extra in packet.iter_sidedata())
            self.stream_facts.note(packet)
            if self._sound and packet.stream_index == self._sound.index and packet.size:
                self._sound.push(packet, self._clock)
            if packet.stream_index != self._stream.index:
                continue
            self._clock.restamp(packet)
            if not packet.size:
                # Theora repeats a frame so. The decoder would take it for the end of the stream.
                self._note_skipped(packet)
                continue
            if packet.is_corrupt or bytes_lost:
                stamp = packet.dts if packet.pts is None else packet.pts
                time = None if stamp is None else self._clock.seconds(stamp)
                self.coverage.add_fault(time, certain=packet.is_corrupt)
                bytes_lost = False
            # Outside broadcast formats a corrupt packet is a cut one, and failing on it while the decoder
            # drains would lose the frames that it still holds.
            if not packet.is_corrupt or self._clock.may_leap or self._is_image:
                yield packet
        if self._sound:
            self._sound.push(None, self._clock)

    def _demux(self) -> Iterator[av.Packet]:
        """Yield the packets of all streams, reading on after a failure."""
        failures, has_failed, read_up_to = 0, False, 0
        while failures < MAX_FAILED_READS:
            try:
                for packet in self._container.demux():
                    self._source.raise_deferred()
                    # PyAV ends each stream with an empty packet that has no time.
                    if not packet.size and packet.pts is None:
                        continue
                    if packet.pos is not None:
                        if failures and packet.pos - read_up_to > _LONGEST_OGG_PAGE:
                            self.coverage.add_fault()
                        read_up_to = packet.pos + packet.size
                    failures = 0
                    yield packet
                break
            except IndexError:
                # PyAV fails so at the very end, if a stream has appeared since the file was opened.
                break
            except (av.FFmpegError, OSError) as error:
                self._source.raise_deferred()
                # The fault may lie in the sound. If it is the video's, it leaves a hole among timed frames.
                self._note_failure(error, certain=self._clock.decoding_order_only)
                failures, has_failed = failures + 1, True
                if not isinstance(error, _PASSING_READ_ERRORS):
                    break
        # A loss at the end leaves no hole, nor does one that was closed up as a splice.
        if failures or (has_failed and self._clock.spliced):
            self.coverage.add_fault()

    def _decode(self, packet: av.Packet | None) -> Iterator[Decoded]:
        try:
            pictures = self._codec.decode(packet)
        except av.FFmpegError as error:
            self._note_failure(error)
            self._bad_packets += 1
            return
        for picture in pictures:
            self._bad_packets = 0
            if photo := self._source.photo:
                picture.color_primaries, picture.color_trc = photo.primaries, photo.transfer
            yield Decoded(self._place(picture), picture, self._aspect_of(picture))

    def _note_failure(self, error: av.FFmpegError | OSError, certain: bool = True) -> None:
        if isinstance(error, MemoryError):
            raise self._source.error("out of memory") from error
        if not isinstance(error, av.FFmpegError) and not self._count:
            raise self._source.error(describe(error)) from error
        self.coverage.add_fault(certain=certain)

    def _place(self, picture: av.VideoFrame) -> float:
        """Put a picture on the timeline, and return its seconds from the first one."""
        stamp = picture.dts if self._clock.decoding_order_only else picture.pts
        if stamp is None:
            stamp = self._next_stamp
        self._next_stamp = stamp + picture.duration
        if self._zero is None:
            self._zero = stamp
        if self._clock.untimed and not self._is_image:
            self._source.warn_once("no timestamps; times are counted from frame durations")
        time = self._clock.seconds(stamp - self._zero)
        if round(time * 1000) <= self._last_ms:
            time = (self._last_ms + 1) / 1000
        self._last_ms = round(time * 1000)
        self._count += 1
        if picture.is_corrupt:
            self.coverage.add_fault()
        duration = max(self._clock.seconds(picture.duration), 0.001)
        if 1000 * (time + duration) >= MAX_TIME_MS:
            raise self._source.error("its clock leaps ahead by decades")
        self.coverage.add_frame(self._clock.seconds(self._zero) + time, duration)
        return time

    def _aspect_of(self, picture: av.VideoFrame) -> Fraction:
        # The container's ratio overrides the codec's, but speaks only of the first picture size.
        size = picture.width, picture.height
        self._container_overrides &= self._size in (None, size)
        # The codec's runs a few frames ahead of its pictures, and can change only at a keyframe.
        if not self._container_overrides and (size != self._size or picture.key_frame):
            self._pixel_aspect = as_fraction(self._codec.sample_aspect_ratio)
        self._size = size
        return self._pixel_aspect or Fraction(1)

    def _stated_duration(self) -> float | None:
        if self._stream.duration and self._stream.duration > 0:
            return self._clock.seconds(self._stream.duration)
        duration = self._container.duration
        return duration / av.time_base if duration and duration > 0 else None

    def _why_no_frame(self) -> str:
        if self._source.cut_off:
            return "no decodable frame; the file is cut off"
        if self._format.startswith("mov") and not self._source.seekable:
            return "no decodable frame; an MP4 with its index at the end cannot be read from a pipe"
        return "no decodable frame"
