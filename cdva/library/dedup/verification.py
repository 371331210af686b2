"""Holding videos against each other's sources: their frames, soundtracks and subtitles."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from cdva.descriptor import SoundRun
from cdva.errors import VideoError
from cdva.library.dedup.contenders import Bout, Contender
from cdva.library.dedup.frames import LENGTH_SLACK, compare_frames
from cdva.matching import Match, SharedSegment
from cdva.matching.differences import joined
from cdva.matching.residue import FRAME
from cdva.matching.results import Difference, DifferenceKind
from cdva.matching.sound import compare_runs
from cdva.video import open_video, read_sound
from cdva.video.subtitles import subtitle_digests

# A match that covers this much of two videos of one length may be a copy that the descriptors misjudged.
NEARLY_WHOLE = 0.7
# Seconds. A descriptor's sound is coarse enough to differ for so long by chance.
BRIEF_SOUND = 1.0
STEREO = 2
_KINDS: dict[str, DifferenceKind] = {"sound": "sound", "subtitles": "overlay", "programmes": "length"}


class _Tracks(NamedTuple):
    """Each soundtrack's channels and fingerprint, and each subtitle track's digest."""

    sound: list[tuple[int, tuple[SoundRun, ...]]]
    subtitles: list[bytes]


def may_be_copies(match: Match, ours: Contender, theirs: Contender) -> bool:
    """Tell whether the two are duplicates by their descriptors, or could prove so by their sources."""
    if not match.match or match.relation == "duplicate":
        return match.match
    return (
        bool(ours.video and theirs.video)
        and _are_as_long(ours, theirs)
        and min(match.query_coverage, match.reference_coverage) >= NEARLY_WHOLE
        and not any(difference.kind == "mirrored" for difference in match.differences)
        and sum((d.end or 0) - (d.start or 0) for d in match.differences if d.kind == "sound") <= BRIEF_SOUND
        and len(ours.facts.programmes) == len(theirs.facts.programmes)
    )


def _are_as_long(ours: Contender, theirs: Contender) -> bool:
    lengths = ours.trailer.duration_ms, theirs.trailer.duration_ms
    return max(lengths) - min(lengths) <= 1000 * LENGTH_SLACK and all(lengths) == any(lengths)


def with_facts(contender: Contender) -> Contender:
    """Give a descriptor that was made before they had facts those of its source."""
    if contender.video and not contender.trailer.source.facts:
        with suppress(VideoError), open_video(contender.video, 1) as video:
            for _ in video.frames():
                pass
            return contender._replace(trailer=video.trailer())
    return contender


class Verifier:
    """Reads each source's tracks once. `tick` is called for every frame. `faults` name unreadable sources."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self.faults: list[str] = []
        self._tick, self._tracks = tick, cache(_tracks_of)

    def bouts(self, ours: Contender, others: Sequence[tuple[Contender, Match]]) -> list[Bout]:
        """Return how we stand to each of the others. We are the query of the matches."""
        bouts = {theirs.name: _by_descriptors(ours, theirs, match) for theirs, match in others}
        in_reach = [(theirs, match) for theirs, match in others if ours.video and theirs.video]
        try:
            pairs = [(theirs.footage, match) for theirs, match in in_reach]
            found = compare_frames(ours.footage, pairs, self._tick) if pairs else []
        except VideoError as error:
            found = [error] * len(in_reach)
        for (theirs, match), findings in zip(in_reach, found, strict=True):
            try:
                if isinstance(findings, VideoError):
                    raise findings
                if findings.differences:
                    bouts[theirs.name] = Bout(_as_version(match, findings.differences))
                elif bout := self._by_tracks(ours, theirs, _as_duplicate(match, ours, theirs)):
                    bouts[theirs.name] = bout._replace(lead=findings.lead)
            except VideoError as error:
                self.faults.append(str(error))
        return list(bouts.values())

    def _by_tracks(self, ours: Contender, theirs: Contender, match: Match) -> Bout | None:
        """Return what tracks only one of them has, or None if their sound cannot be told apart or alike."""
        our_tracks, their_tracks = self._tracks(ours), self._tracks(theirs)
        if not all(runs for _, runs in our_tracks.sound + their_tracks.sound):
            return None
        our_sound, their_sound = _audible(ours, our_tracks), _audible(theirs, their_tracks)
        whole = [_with_all_sound(match.segments, ours, theirs)]
        heard = [[compare_runs(a, b, whole) for _, b in their_sound] for _, a in our_sound]
        if any(comparison.sound == "unknown" for row in heard for comparison in row):
            return None
        same = [(i, j) for i, row in enumerate(heard) for j, one in enumerate(row) if one.sound == "same"]
        # A track is kept in another that sounds the same, unless it is surround and that one has less.
        ours_kept = {i for i, j in same if our_sound[i][0] <= max(their_sound[j][0], STEREO)}
        theirs_kept = {j for i, j in same if their_sound[j][0] <= max(our_sound[i][0], STEREO)}
        if heard and heard[0]:
            match = replace(match, sound="same" if same else "different")
        return _weighed(
            match,
            _only(
                ours,
                len(ours_kept) < len(our_sound),
                bool({*our_tracks.subtitles} - {*their_tracks.subtitles}),
            ),
            _only(
                theirs,
                len(theirs_kept) < len(their_sound),
                bool({*their_tracks.subtitles} - {*our_tracks.subtitles}),
            ),
            heard[0][0].differences if heard and heard[0] else (),
        )


def _tracks_of(contender: Contender) -> _Tracks:
    footage, facts = contender.footage, contender.facts
    return _Tracks(
        [
            (stream.channels, read_sound(footage.path, index, footage.programme))
            for index, stream in enumerate(facts.sound)
            if stream.duration_ms or stream.bit_rate
        ],
        subtitle_digests(footage.path) if facts.subtitles else [],
    )


def _seconds_of(contender: Contender) -> float:
    return (
        max([contender.trailer.duration_ms, *(stream.duration_ms for stream in contender.facts.sound)]) / 1000
    )


def _audible(contender: Contender, tracks: _Tracks) -> list[tuple[int, tuple[SoundRun, ...]]]:
    whole = [SharedSegment(0, _seconds_of(contender), 0, _seconds_of(contender), 1.0)]
    return [track for track in tracks.sound if compare_runs(track[1], (), whole).sound != "silent"]


def _with_all_sound(segments: Sequence[SharedSegment], ours: Contender, theirs: Contender) -> SharedSegment:
    """Return the alignment carried on through all of either's sound, which may outlast the pictures."""
    offset = 0.0 if _are_as_long(ours, theirs) else segments[0].reference_start - segments[0].query_start
    start, end = min(0.0, -offset), max(_seconds_of(ours), _seconds_of(theirs) - offset)
    return SharedSegment(start, end, start + offset, end + offset, 1.0)


def _by_descriptors(ours: Contender, theirs: Contender, match: Match) -> Bout:
    if match.relation != "duplicate" or not (ours.trailer.source.facts and theirs.trailer.source.facts):
        return Bout(match)
    sound = len(ours.facts.sound) - len(theirs.facts.sound)
    subtitles = len(ours.facts.subtitles) - len(theirs.facts.subtitles)
    return _weighed(match, _only(ours, sound > 0, subtitles > 0), _only(theirs, sound < 0, subtitles < 0))


def _only(contender: Contender, sound: bool, subtitles: bool) -> tuple[str, ...]:
    """Name what a video alone has. Its other programmes were not compared, so they always count."""
    has = sound, subtitles, len(contender.facts.programmes) > 1
    return tuple(name for name, alone in zip(_KINDS, has, strict=True) if alone)


def _weighed(
    match: Match, ours: tuple[str, ...], theirs: tuple[str, ...], heard: tuple[Difference, ...] = ()
) -> Bout:
    """Two videos that each have what the other lacks are versions."""
    if ours and theirs:
        kinds = {_KINDS[name] for name in ours + theirs} - {difference.kind for difference in heard}
        match = _as_version(match, joined([*heard, *map(Difference, kinds)]))
    return Bout(match, None, ours, theirs)


def _as_version(match: Match, differences: tuple[Difference, ...]) -> Match:
    """The descriptors' word stands if they saw a difference too, as they can name more kinds."""
    return (
        replace(match, relation="version", differences=differences)
        if match.relation == "duplicate"
        else match
    )


def _as_duplicate(match: Match, ours: Contender, theirs: Contender) -> Match:
    if match.relation == "duplicate":
        return match
    ends = ours.footage.duration, theirs.footage.duration
    whole = SharedSegment(0, ends[0], 0, ends[1], match.score, query_region=FRAME, reference_region=FRAME)
    return replace(
        match,
        relation="duplicate",
        query_coverage=1.0,
        reference_coverage=1.0,
        segments=(whole,),
        differences=(),
    )
