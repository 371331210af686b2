"""Videos that may be copies of each other, and which of two is nearer the original."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cdva.descriptor import Facts, Trailer
from cdva.library.dedup.footage import Footage
from cdva.library.dedup.inspection import Lead
from cdva.matching import Match

# The least leads that count: in seconds, and as logarithms of frames and of detail and frames together.
LEAST_SECONDS = 0.1
LEAST_FRAMES = 0.1
LEAST_QUALITY = 0.015
FRAMES_WEIGHT = 0.5
# In a picture with little detail, a small copy's coding noise passes for some. An upscale loses by far more.
LEAST_DETAIL_OF_THE_SMALLER = 0.25
# A descriptor's own estimate of detail is rough, so without the sources it takes this ratio.
LEAST_STATED_DETAIL = 1.5


class Contender(NamedTuple):
    """`name` is what matches call it. `video` is its source, if that is in reach."""

    name: str
    descriptor: Path
    trailer: Trailer
    video: Path | None

    @property
    def facts(self) -> Facts:
        return self.trailer.source.facts or Facts()

    @property
    def footage(self) -> Footage:
        assert self.video
        source, facts = self.trailer.source, self.facts
        programme = facts.programme if facts.programmes else None
        return Footage(
            self.video,
            source.width,
            source.height,
            self.trailer.duration_ms / 1000,
            facts.frame_count,
            programme,
        )


class Bout(NamedTuple):
    """How the match's query stands to its reference. There is a `lead` if the sources were compared.

    `ours` and `theirs` name what only that one has: "sound", "subtitles" or "programmes".
    """

    match: Match
    lead: Lead | None = None
    ours: tuple[str, ...] = ()
    theirs: tuple[str, ...] = ()


class Preference(NamedTuple):
    """Rule number `rule` decided, by this `margin`, which is positive if it favours the first copy."""

    rule: int
    margin: float
    reason: str


def prefer(ours: Contender, theirs: Contender, bout: Bout) -> Preference:
    """Decide between two duplicates. The reason is worded for the first one, to follow "the best copy is"."""
    rules = (Preference(number, *rule) for number, rule in enumerate(_rules(ours, theirs, bout)))
    return next(preference for preference in rules if preference.margin)


def first_guess(contender: Contender) -> tuple:
    """Sort the copy first that is likely to win, so that it seldom has to be decoded again."""
    facts, source = contender.facts, contender.trailer.source
    holds = -len(facts.sound), -len(facts.subtitles), facts.palette
    return not contender.video, contender.trailer.damaged, *holds, -facts.detail, -source.size, contender.name


def _rules(ours: Contender, theirs: Contender, bout: Bout) -> Iterator[tuple[float, str]]:
    a, b, lead = ours.facts, theirs.facts, bout.lead or _stated_lead(ours.facts, theirs.facts)
    yield bool(ours.video) - bool(theirs.video), "the only one in reach"
    yield len(bout.ours) - len(bout.theirs), f"the one with {' and '.join(bout.ours)} that another lacks"
    yield theirs.trailer.damaged - ours.trailer.damaged, "the only one without damage"
    yield lead.seconds * (abs(lead.seconds) > LEAST_SECONDS), "the most complete"
    yield a.transparency - b.transparency, "the one with transparency"
    yield a.hdr - b.hdr, "the one with high dynamic range"
    yield b.palette - a.palette, "the one in full colour, and not with a palette"
    frames = FRAMES_WEIGHT * lead.frames * (abs(lead.frames) > LEAST_FRAMES)
    one, other = ours.trailer.source, theirs.trailer.source
    pixels = one.width * one.height - other.width * other.height
    detail = lead.detail * (lead.detail * pixels >= 0 or abs(lead.detail) > LEAST_DETAIL_OF_THE_SMALLER)
    quality = detail + frames
    sizes = " against ".join(f"{c.trailer.source.width}x{c.trailer.source.height}" for c in (ours, theirs))
    rates = " against ".join(f"{float(facts.frame_rate):.4g}" for facts in (a, b))
    yield (
        quality * (abs(quality) > LEAST_QUALITY),
        f"the one with the most frames, {rates} a second"
        if frames > detail
        else f"the one with the most real detail, at {sizes}",
    )
    yield a.bit_depth - b.bit_depth, f"the one with the most depth, {a.bit_depth} bits against {b.bit_depth}"
    channels = [sum(stream.channels for stream in facts.sound) for facts in (a, b)]
    yield channels[0] - channels[1], "the one with the most channels of sound"
    yield bool(a.timecode) - bool(b.timecode), "the one with a timecode"
    unsure = "as nothing tells which is nearer the original"
    yield pixels, f"just the largest picture, {unsure}: {sizes}"
    yield one.size - other.size, f"just the largest file, {unsure}: {one.size:,} bytes against {other.size:,}"
    yield 1 if ours.name < theirs.name else -1, f"just one of equals, {unsure}"


def _stated_lead(ours: Facts, theirs: Facts) -> Lead:
    def ratio(one: float, other: float) -> float:
        return math.log(one / other) if one and other else 0.0

    detail = ratio(ours.detail, theirs.detail)
    return Lead(
        0.0,
        detail * (abs(detail) > math.log(LEAST_STATED_DETAIL)),
        ratio(ours.frame_count, theirs.frame_count),
    )
