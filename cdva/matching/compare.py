"""Comparing two videos: the score, the relation, and the segments that they share."""

from dataclasses import replace

import numpy as np

from cdva.descriptor import Model
from cdva.errors import ModelError
from cdva.matching.decide.classifier import THRESHOLD, Classifier, shipped_classifier
from cdva.matching.decide.selection import distinct, segments_of
from cdva.matching.decide.verdict import Verdict
from cdva.matching.decide.witness import with_sound
from cdva.matching.differences import reversed_differences, with_differences
from cdva.matching.durations import SECONDS
from cdva.matching.paper import DEFAULT_SCORING, Scoring, rescore
from cdva.matching.results import Match, Relation, SharedSegment
from cdva.matching.search import Findings, search
from cdva.matching.video import PreparedVideo

COVERED_SHARE = 0.95
# Two videos show one place if local features agree in so many sixteenths, or the tracks in most of it.
SAME_SCENE_SPREAD = 6
SAME_SCENE_SHARE = 0.6
SAME_SCENE_CELLS = 150


def require_same_model(query: Model, query_name: str, reference: Model, reference_name: str) -> None:
    """Raise `ModelError` unless the two descriptors' features mean the same."""
    if query != reference:
        ours, theirs = (
            f"profile {m.profile}{m.variant and ' '}{m.variant}, backbone {m.backbone}, tables {m.tables}"
            for m in (query, reference)
        )
        raise ModelError(
            f"{query_name} ({ours}) and {reference_name} ({theirs}) were made with different models; "
            "encode both with the same --profile, --backbone and --tables"
        )


def compare(
    query: PreparedVideo,
    reference: PreparedVideo,
    scoring: Scoring = DEFAULT_SCORING,
    classifier: Classifier | None = None,
) -> Match:
    """Return how the query relates to the reference. The result depends on these two alone."""
    model = query.descriptor.header.model
    require_same_model(model, query.name, reference.descriptor.header.model, reference.name)
    match = with_differences(_verify(query, reference, classifier or shipped_classifier()), query, reference)
    return rescore(match, query, reference, scoring) if model.is_paper_profile else match


def _verify(query: PreparedVideo, reference: PreparedVideo, classifier: Classifier) -> Match:
    if reference.is_still and not query.is_still:
        return reverse(_verify(reference, query, classifier))
    findings = search(query, reference, classifier)
    matches = distinct(with_sound(findings.verdicts, query, reference), query)
    is_overruled = not matches and any(verdict.is_match for verdict in findings.verdicts)
    if query.pictures.is_identical(reference.pictures) and not is_overruled:
        return _identical(query, reference, findings.verdicts)
    if not (segments := segments_of(matches, query, reference)):
        return _no_match(query, reference, findings)
    query_coverage, query_covered = _coverage(query, [(s.query_start, s.query_end) for s in segments])
    reference_coverage, reference_covered = _coverage(
        reference, [(s.reference_start, s.reference_end) for s in segments]
    )
    relations: list[Relation] = ["overlap", "contained", "contains", "duplicate"]
    return Match(
        query.name,
        reference.name,
        score=max(segment.score for segment in segments),
        match=True,
        relation=relations[query_covered + 2 * reference_covered],
        query_coverage=round(query_coverage, 4),
        reference_coverage=round(reference_coverage, 4),
        segments=tuple(segments),
    )


def reverse(match: Match) -> Match:
    """Return the same finding, said of the reference."""
    segments = [
        replace(
            s,
            query_start=s.reference_start,
            query_end=s.reference_end,
            reference_start=s.query_start,
            reference_end=s.query_end,
            speed=round(1 / s.speed, 3) if s.speed else 0.0,
            rotation=s.rotation if s.mirrored else -s.rotation % 360,
            query_region=s.reference_region,
            reference_region=s.query_region,
        )
        for s in match.segments
    ]
    opposites: dict[Relation, Relation] = {"contains": "contained", "contained": "contains"}
    return replace(
        match,
        query=match.reference,
        reference=match.query,
        relation=opposites.get(match.relation, match.relation),
        query_coverage=match.reference_coverage,
        reference_coverage=match.query_coverage,
        differences=reversed_differences(match),
        query_video=match.reference_video,
        reference_video=match.query_video,
        query_in_reach=match.reference_in_reach,
        reference_in_reach=match.query_in_reach,
        segments=tuple(sorted(segments, key=lambda s: (s.query_start, s.reference_start))),
    )


def _identical(query: PreparedVideo, reference: PreparedVideo, verdicts: list[Verdict]) -> Match:
    """The same pictures score 1 and cover everything. What a video repeats of itself is listed too."""
    frame = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
    whole = SharedSegment(
        0, query.duration, 0, reference.duration, 1.0, query_region=frame, reference_region=frame
    )
    lags = (np.abs(verdict.path.query_times - verdict.path.reference_times).min() for verdict in verdicts)
    repeats = [v for v, lag in zip(verdicts, lags, strict=True) if v.is_specific and lag > SECONDS.same_place]
    segments = whole, *segments_of(distinct(repeats, query), query, reference)
    return Match(query.name, reference.name, 1.0, True, "duplicate", 1.0, 1.0, segments)


def _no_match(query: PreparedVideo, reference: PreparedVideo, findings: Findings) -> Match:
    """Rank a pair under the threshold: the same scene above the rest, and then by how alike they look."""
    same_scene = findings.inlier_spread >= SAME_SCENE_SPREAD or any(map(_shows_one_place, findings.verdicts))
    similarity = max(float(findings.similarities.max(initial=0)), 0)
    nearly = max((verdict.score for verdict in findings.verdicts), default=0.0) / THRESHOLD
    likeness = (3 * similarity + findings.inlier_spread / 16 + nearly) / 5
    score = THRESHOLD * (same_scene + min(likeness, 0.999)) / 2
    return Match(
        query.name, reference.name, round(score, 6), False, "same-scene" if same_scene else "similar"
    )


def _shows_one_place(verdict: Verdict) -> bool:
    appearance = verdict.evidence[0].appearance
    return appearance.central_share > SAME_SCENE_SHARE and appearance.agreeing_cells > np.log(
        SAME_SCENE_CELLS
    )


def _coverage(video: PreparedVideo, spans: list[tuple[float, float]]) -> tuple[float, bool]:
    """Return the share of a video that the spans cover, blank ends aside, and whether that is all of it."""
    start, end = video.content_span
    if end <= start:
        return 1.0, True
    covered, reached = 0.0, start
    for first, last in sorted(spans):
        covered += max(min(last, end) - max(first, reached), 0)
        reached = max(reached, last)
    share = covered / (end - start)
    return share, share >= COVERED_SHARE or (end - start - covered <= SECONDS.uncovered and share >= 0.5)
