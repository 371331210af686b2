"""Comparing two videos: the score, the relation, and the segments that they share."""

import math
from dataclasses import replace

import numpy as np

from cdva.descriptor import Model
from cdva.errors import ModelError
from cdva.matching.decision import THRESHOLD, is_moving
from cdva.matching.differences import reversed_differences, with_differences
from cdva.matching.evidence import Evidence
from cdva.matching.paper import DEFAULT_SCORING, Scoring, rescore
from cdva.matching.results import Corners, Match, Relation, SharedSegment
from cdva.matching.search import Found, follow_seeds
from cdva.matching.seeds import Seed, layout_seeds, local_seeds, nearest_keyframes
from cdva.matching.selection import distinct_matches
from cdva.matching.video import PreparedVideo

COVERED_SHARE = 0.95
COVERED_BUT_SECONDS = 1.0
SAME_SCENE_INLIERS = 6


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


def compare(query: PreparedVideo, reference: PreparedVideo, scoring: Scoring = DEFAULT_SCORING) -> Match:
    """Return how the query relates to the reference. The result depends on these two alone."""
    model = query.descriptor.header.model
    require_same_model(model, query.name, reference.descriptor.header.model, reference.name)
    match = with_differences(_verify(query, reference), query, reference)
    return rescore(match, query, reference, scoring) if model.is_paper_profile else match


def _verify(query: PreparedVideo, reference: PreparedVideo) -> Match:
    if query.is_still and not reference.is_still:
        return reverse(_verify(reference, query))

    found, seeds, similarity = alignments(query, reference)
    matches = distinct_matches(found, query)
    if query.pictures.is_identical(reference.pictures):
        return _identical(query, reference, matches)
    if not matches:
        return _no_match(query, reference, found, seeds, similarity)
    query_coverage, query_covered = _coverage(query, [match.query_span for match in matches])
    reference_coverage, reference_covered = _coverage(reference, [match.reference_span for match in matches])
    relations: list[Relation] = ["overlap", "contained", "contains", "duplicate"]
    return Match(
        query.name,
        reference.name,
        score=round(max(match.score for match in matches), 6),
        match=True,
        relation=relations[query_covered + 2 * reference_covered],
        query_coverage=round(query_coverage, 4),
        reference_coverage=round(reference_coverage, 4),
        segments=tuple(_segment(match, query, reference) for match in matches),
    )


def alignments(query: PreparedVideo, reference: PreparedVideo) -> tuple[list[Found], list[Seed], float]:
    """Return the pair's alignments, the seeds that they grew from, and the best global similarity."""
    pairs, similarity = nearest_keyframes(query, reference)
    seeds = local_seeds(query, reference, pairs) + layout_seeds(query, reference)
    return (
        follow_seeds(query, reference, seeds if len(query.pictures) and len(reference.pictures) else []),
        seeds,
        similarity,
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
            speed=round(1 / s.speed, 3),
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
        segments=tuple(sorted(segments, key=lambda s: (s.query_start, s.reference_start))),
    )


def _identical(query: PreparedVideo, reference: PreparedVideo, matches: list[Found]) -> Match:
    """The same pictures score 1 and cover everything. What a video repeats of itself is listed too."""
    frame = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))
    whole = SharedSegment(
        0, query.duration, 0, reference.duration, 1.0, query_region=frame, reference_region=frame
    )
    repeats = [
        _segment(match, query, reference)
        for match in matches
        if abs(match.query_span[0] - match.reference_span[0]) > 1 and is_moving(match.alignment.evidence)
    ]
    return Match(query.name, reference.name, 1.0, True, "duplicate", 1.0, 1.0, (whole, *repeats))


def _no_match(
    query: PreparedVideo, reference: PreparedVideo, found: list[Found], seeds: list[Seed], similarity: float
) -> Match:
    """Rank a pair under the threshold: the same scene above the rest, and then by how alike they look."""
    inliers = max((seed.central_inliers for seed in seeds), default=0)
    nearly = max((f.score for f in found), default=0.0) / THRESHOLD
    same_scene = inliers >= SAME_SCENE_INLIERS or any(_shows_one_place(f.alignment.evidence) for f in found)
    likeness = (similarity + inliers / (inliers + 12) + nearly) / 3
    score = THRESHOLD * (same_scene + min(likeness, 0.999)) / 2
    return Match(
        query.name, reference.name, round(score, 6), False, "same-scene" if same_scene else "similar"
    )


def _shows_one_place(evidence: Evidence) -> bool:
    return evidence.central_share > 0.7 and evidence.textured_share * evidence.cells > 200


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
    return share, share >= COVERED_SHARE or (end - start - covered <= COVERED_BUT_SECONDS and share >= 0.5)


def _segment(match: Found, query: PreparedVideo, reference: PreparedVideo) -> SharedSegment:
    alignment = match.alignment
    corners = np.column_stack([alignment.region, np.ones(4)]) @ alignment.transform.T
    ours, theirs = query.descriptor.trailer.source, reference.descriptor.trailer.source
    # From the reference's pixels to the query's.
    linear = np.diag([ours.width or 1, ours.height or 1]) @ np.linalg.inv(alignment.transform)[:2, :2]
    linear = linear / (theirs.width or 1, theirs.height or 1)
    mirrored = bool(np.linalg.det(linear) < 0)
    (a, b), (c, d) = linear * (-1 if mirrored else 1, 1)
    return SharedSegment(
        query_start=round(match.query_span[0], 3),
        query_end=round(match.query_span[1], 3),
        reference_start=round(match.reference_span[0], 3),
        reference_end=round(match.reference_span[1], 3),
        score=round(match.score, 6),
        speed=round(alignment.line.speed, 3) or 1.0,
        mirrored=mirrored,
        rotation=round(math.degrees(math.atan2(c - b, a + d))) % 360,
        query_region=_corners(alignment.region),
        reference_region=_corners(corners[:, :2] / corners[:, 2:]),
    )


def _corners(points: np.ndarray) -> Corners:
    return tuple((x, y) for x, y in points.round(3).tolist())
