"""Rate control: keeping the whole file under its operating point, while it is being written."""

import logging
from dataclasses import replace

from cdva.codec import MIN_BUDGET_MS, StreamWriter, budget, encode_segment, trailer_size
from cdva.descriptor import Model, SoundRun, Trailer
from cdva.encoder.segments import Draft
from cdva.encoder.sound import BYTES_PER_SECOND, fit_sound
from cdva.video.spectrogram import Spectrogram

# Drafts wait until there are this many milliseconds of them, so that short ones share a budget.
WINDOW_MS = 20_000
# Bytes set aside for each segment in the trailer, which is written last.
DIRECTORY_ENTRY = 24


class RateController:
    """Writes drafts at the best quality that fits. Unless `enforced`, all in full, and it only warns."""

    def __init__(
        self,
        writer: StreamWriter,
        model: Model,
        operating_point: int,
        coarseness: float,
        enforced: bool = True,
    ) -> None:
        self._writer, self._model = writer, model
        self._operating_point, self._coarseness = operating_point, coarseness
        self._enforced = enforced
        self._waiting: list[Draft] = []
        self._sound: list[Spectrogram] = []
        self._written = 0

    def add_sound(self, pieces: list[Spectrogram]) -> None:
        self._sound += pieces

    def add(self, draft: Draft) -> None:
        self._waiting.append(draft)
        if draft.end_ms - self._waiting[0].start_ms >= WINDOW_MS:
            # The newest stay behind: their budget has to pay for the trailer, should the video end now.
            ready = [other for other in self._waiting if other.end_ms <= draft.end_ms - MIN_BUDGET_MS]
            if ready:
                self._write(ready, ready[-1].end_ms, None)
                del self._waiting[: len(ready)]

    def finish(self, last: Draft, trailer: Trailer) -> None:
        self._write([*self._waiting, last], trailer.duration_ms, trailer)
        self._writer.finish(trailer)
        size, ceiling = self._writer.size, budget(self._operating_point, trailer.duration_ms)
        if size > ceiling and not self._enforced:
            logging.getLogger("cdva").warning(
                f"{trailer.source.name}: {size:,} bytes pass operating point {self._operating_point}'s "
                f"ceiling of {ceiling:,}; the {self._model.profile} profile has no rate control"
            )

    def _write(self, drafts: list[Draft], until_ms: int, trailer: Trailer | None) -> None:
        self._written += len(drafts)
        sound = self._take_sound(drafts, until_ms, is_last=trailer is not None)
        coded = self._code(drafts, sound, 1.0)
        if self._enforced:
            reserved = trailer_size(trailer, self._written) if trailer else DIRECTORY_ENTRY * self._written
            room = budget(self._operating_point, until_ms) - self._writer.size - reserved
            quality = 1.0
            while quality and (size := sum(map(len, coded))) > room:
                quality = quality * 0.97 * max(room, 0) / size if quality > 0.01 else 0.0
                coded = self._code(drafts, sound, quality)
        for segment in coded:
            self._writer.write(segment)

    def _take_sound(self, drafts: list[Draft], until_ms: int, is_last: bool) -> list[tuple[SoundRun, ...]]:
        end_ms = drafts[-1].end_ms
        if is_last:
            # Sound may outlast the pictures, as a song does its cover. It gets up to half of the bytes.
            end_ms = max(end_ms, budget(self._operating_point, until_ms) * 1000 // (2 * BYTES_PER_SECOND))
        sound = fit_sound(self._sound, [*(draft.start_ms for draft in drafts), end_ms])
        self._sound = [piece for piece in self._sound if piece.end_ms > end_ms]
        return sound

    def _code(self, drafts: list[Draft], sound: list[tuple[SoundRun, ...]], quality: float) -> list[bytes]:
        return [
            encode_segment(replace(draft.segment(self._coarseness, quality), sound=runs), self._model)
            for draft, runs in zip(drafts, sound, strict=True)
        ]
