"""Finds the frame at a given time, on the same timeline as a pass from the start."""

from collections.abc import Callable, Iterator

from cdva.video.decoding import Decoded, Decoder

_ROUNDING = 0.0005001  # Times that were stored in milliseconds must find their own frame.
_FARTHEST_WITHOUT_SEEK = 2.0
_SEEK_MARGINS = (0.0, 1.0)  # A keyframe can be decoded before the target and yet shown after it.


class Seeker:
    """Keeps its place, so that rising times cost one pass even where the container cannot seek."""

    def __init__(self, open_decoder: Callable[[], Decoder]) -> None:
        self._open_decoder = open_decoder
        self._decoder: Decoder | None = None
        self._pictures: Iterator[Decoded] = iter(())
        self._shown: Decoded | None = None
        self._next: Decoded | None = None

    def close(self) -> None:
        if self._decoder:
            self._decoder.close()

    def picture_at(self, seconds: float) -> Decoded:
        target = max(seconds, 0) + _ROUNDING
        if self._shown is None:
            self._restart()
        assert self._shown and self._decoder
        near = self._shown.time <= target <= self._shown.time + _FARTHEST_WITHOUT_SEEK
        if not near:
            tried = self._decoder.seeks_exactly
            if not (tried and self._seek(target)) and (tried or target < self._shown.time):
                self._restart()
        while self._next and self._next.time <= target:
            self._shown, self._next = self._next, next(self._pictures, None)
        return self._shown

    def pictures_from(self, seconds: float) -> Iterator[Decoded]:
        yield self.picture_at(seconds)
        while self._next:
            self._shown, self._next = self._next, next(self._pictures, None)
            yield self._shown

    def _restart(self) -> None:
        self.close()
        self._decoder = self._open_decoder()
        self._read_on(self._decoder)

    def _seek(self, target: float) -> bool:
        assert self._decoder
        for margin in _SEEK_MARGINS:
            if self._decoder.seek(max(target - margin, 0)):
                self._read_on(self._decoder)
                if self._shown and self._shown.time <= target:
                    return True
        return False

    def _read_on(self, decoder: Decoder) -> None:
        self._pictures = decoder.pictures(None)
        self._shown = next(self._pictures, None)
        self._next = next(self._pictures, None)
