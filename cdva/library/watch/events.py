"""The records that a watch yields. Times are seconds."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from cdva.matching.results import DifferenceKind


class Moment(NamedTuple):
    """Seconds from the stream's first frame, that picture's time of day, and its timecode if one is set."""

    seconds: float
    clock: datetime
    timecode: str | None = None


@dataclass(frozen=True)
class Part:
    """A stretch of an airing that plays its library video without a cut."""

    stream_start: float
    stream_end: float
    reference_start: float
    reference_end: float


@dataclass(frozen=True)
class Alternative:
    """A library video that shares an airing's footage, and explains it less well or, if `tied`, as well."""

    reference: str
    reference_video: str | None
    coverage: float
    score: float
    tied: bool


@dataclass(frozen=True)
class Airing:
    """One showing of the library video `reference`, as far as it is known. Airings count from 1.

    `coverage` is the share of that video, blank ends aside, that its `parts` show. `differences` are the ways
    in which the stream differs from it.
    """

    number: int
    reference: str
    start: Moment
    end: Moment
    reference_start: float
    reference_end: float
    coverage: float
    score: float
    speed: float
    mirrored: bool
    reference_video: str | None = None
    parts: tuple[Part, ...] = ()
    differences: tuple[DifferenceKind, ...] = ()
    alternatives: tuple[Alternative, ...] = ()

    @property
    def ambiguous(self) -> bool:
        """Whether it may just as well have been one of the alternatives."""
        return any(alternative.tied for alternative in self.alternatives)


@dataclass(frozen=True)
class AiringEvent:
    """An airing was recognised ("start") or is over ("end"), as found when the stream had reached `at`.

    Only the end is final. A start that proves to be part of an earlier airing gets a "cancel" in its place.
    """

    kind: Literal["start", "end", "cancel"]
    airing: Airing
    at: Moment

    def as_json(self) -> dict:
        airing = self.airing
        record: dict = {"event": self.kind, "airing": airing.number, "reference": airing.reference}
        for name, moment in (("time", self.at), ("start", airing.start), ("end", airing.end)):
            record[f"stream_{name}"] = moment.seconds
            record[f"clock_{name}"] = moment.clock.isoformat(timespec="milliseconds")
            if moment.timecode:
                record[f"timecode_{name}"] = moment.timecode
        details = {
            name: value for name, value in asdict(airing).items() if name not in ("number", "start", "end")
        }
        return record | details | {"ambiguous": airing.ambiguous}
