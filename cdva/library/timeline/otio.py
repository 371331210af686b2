"""An edit as an OpenTimelineIO timeline."""

from dataclasses import asdict

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from cdva.library.timeline.events import Event, Media


def otio_text(query: Media, events: list[Event]) -> str:
    rate = float(query.counter.rate)
    track = otio.schema.Track("V1", kind=otio.schema.TrackKind.Video)
    for event in events:
        if event.dissolve:
            before = event.dissolve // 2
            offsets = RationalTime(before, rate), RationalTime(event.dissolve - before, rate)
            track.append(
                otio.schema.Transition("Dissolve", otio.schema.TransitionTypes.SMPTE_Dissolve, *offsets)
            )
        length = RationalTime(event.end - event.start, rate)
        track.append(_clip(event, event.media, length) if event.media else otio.schema.Gap(duration=length))
    timeline = otio.schema.Timeline(
        _text(query.name), [track], RationalTime(query.counter.clock.origin, rate)
    )
    return otio.core.serialize_json_to_string(timeline)


def _clip(event: Event, media: Media, length: RationalTime) -> otio.schema.Clip:
    rate, origin = float(media.counter.rate), media.counter.clock.origin
    whole = TimeRange(
        RationalTime(origin, rate), RationalTime(max(media.counter.nearest(media.seconds), 1), rate)
    )
    reference = (
        otio.schema.ExternalReference(media.path.absolute().as_uri(), whole)
        if media.path
        else otio.schema.MissingReference(_text(media.name), whole)
    )
    # A part of a frame is kept only where it decides which frames are shown, as when the rates differ.
    first: float = media.counter.shown_at(event.source_time)
    if event.speed * rate / length.rate % 1:
        first = max(round(event.source_time * rate, 3), first)
    clip = otio.schema.Clip(
        _text(media.name), reference, TimeRange(RationalTime(origin + first, rate), length)
    )
    if not event.speed:
        clip.effects.append(otio.schema.FreezeFrame())
    elif event.speed != 1:
        clip.effects.append(otio.schema.LinearTimeWarp(time_scalar=event.speed))
    if (stretch := event.stretch) and stretch.match and stretch.segment:
        segment = asdict(stretch.segment)
        clip.metadata["cdva"] = {
            name: segment[name]
            for name in ("score", "mirrored", "rotation", "query_region", "reference_region")
        } | {
            "exact": stretch.match.exact,
            "alternatives": [
                _text(other.reference_video or other.reference) for other in stretch.alternatives
            ],
        }
    return clip


def _text(name: str) -> str:
    """A file name need not be valid Unicode, which OpenTimelineIO asks for."""
    return name.encode(errors="backslashreplace").decode()
