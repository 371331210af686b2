"""Every length of time that matching depends on, so that none of them depends on the rate of samples."""

from typing import NamedTuple


class Durations(NamedTuple):
    # A clip this short shows too little motion to be judged by it, so it counts as a still image.
    longest_still: float = 0.25
    # A sample stands for this much time after it, or up to the next if that follows within `longest_gap`.
    sample: float = 0.2
    longest_gap: float = 2.5

    # Proposing. The query is taken a stretch at a time, and its pictures are looked for at these intervals.
    stretch: float = 30.0
    probe: float = 0.6
    repeat_probe: float = 2.0
    window_probe: float = 2.0
    # A long shot gets its allowance of failed seeds again after each of these.
    tries: float = 5.0
    # Peaks of likeness this close together are one, and so are a seed and a path.
    same_place: float = 0.8

    # Aligning. Keyframes of a copy and of its source are at most about this far apart.
    registration_reach: float = 1.3
    # The query on either side of a seed that chooses the speed, and that is aligned at once.
    aim_reach: float = 1.7
    window_reach: float = 4.0
    stride: float = 12.0
    # The reference on either side that is searched, and the most of a shot that stays alike.
    reference_reach: float = 7.0
    far_reach: float = 600.0
    position_step: float = 0.04
    # The most by which a stride may leave the line of the one before.
    slip: float = 0.3
    # A run ends once this much disagreement outweighs what follows it.
    patience: float = 1.4
    bent_patience: float = 0.25
    shortest_bend: float = 0.55
    straightness: float = 0.1

    # Weighing. A path is weighed in parts, and somewhat beyond an end that is no cut.
    part: float = 6.0
    soft_end: float = 1.0
    surroundings: float = 0.6

    # Deciding. Under `shortest_match`, a stretch counts only if it is most of a video, or a moving shot.
    shortest_match: float = 1.05
    shortest_shot: float = 0.45
    # From so much lively sound on, its agreeing is no accident.
    telling_sound: float = 1.5
    # So much may differ inside a segment, or be missing from a video that counts as covered.
    segment_gap: float = 2.1
    uncovered: float = 1.0
    # Neighbouring segments that overlap by less than this meet at one cut.
    cut_overlap: float = 1.5


SECONDS = Durations()
