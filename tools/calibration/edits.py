"""Random edits of time, framing, tone and quality. A copy gets any mix of them."""

import random
from collections.abc import Callable

import cv2
import numpy as np

from tools.calibration.overlays import colour, overlays

INTERVAL = 0.2
CANVASES = [(384, 216)] * 6 + [(216, 384), (320, 240), (288, 288)]

Footage = Callable[[float], np.ndarray]


def retimed(r: random.Random, seconds: float) -> np.ndarray:
    """Return the moment of the source that each of a copy's samples shows."""
    length = r.choice([r.uniform(0.6, 1.4), r.uniform(1.4, 3), r.uniform(1.4, 3), r.uniform(3, 6)])
    speeds = np.ones(round(length / INTERVAL))
    kind = r.choices(["plain", "speed", "extreme", "ramp", "freeze"], [64, 16, 7, 6, 7])[0]
    if kind == "speed":
        speeds *= r.choice([0.5, 0.75, 1.04, 1.25, 1.5, 2, r.uniform(0.8, 1.25)])
    elif kind == "extreme":
        speeds *= r.choice([0.125, 0.25, 0.25, 0.33, 3, 4, r.uniform(3, 8)])
    elif kind == "ramp":
        speeds = np.geomspace(*r.sample([r.uniform(0.25, 1), r.uniform(1, 3)], 2), len(speeds) + 5)
    elif kind == "freeze":
        speeds = np.zeros(len(speeds) + 3)
    times = INTERVAL * (speeds.cumsum() - speeds[0])
    times = times[times <= max(seconds - 0.15, 0)]
    times += r.uniform(0, max(seconds - 0.1 - times[-1], 0))
    if r.random() < 0.06:
        rate = r.choice([8, 10, 12])
        times = np.floor(times * rate) / rate
    return times[::-1] if r.random() < 0.06 else times


def _zoom(scale: float, x: float = 0, y: float = 0, angle: float = 0, stretch: float = 1) -> np.ndarray:
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    return np.array([[cos * stretch, -sin, x], [sin * stretch, cos, y], [0, 0, 1]])


def _framing(r: random.Random, source: np.ndarray, canvas: np.ndarray, count: int) -> list[np.ndarray]:
    """Return a transform for each sample, between pixels counted from the two centres."""
    pose = np.eye(3)
    if r.random() < 0.05:
        turns = r.randint(1, 3)
        pose, source = _zoom(1, angle=turns * np.pi / 2), source[:: 1 - 2 * (turns % 2)]
    if r.random() < 0.12:
        pose = _zoom(1, stretch=-1) @ pose
    fit, fill = (canvas / source).min(), (canvas / source).max()

    def placed(scale: float) -> np.ndarray:
        return _zoom(scale, *(r.uniform(-0.5, 0.5) * (scale * source - canvas)[axis] for axis in (0, 1)))

    kinds = ["fit", "fill", "crop", "small", "stretch", "tilt", "screen", "move", "shake"]
    kind = r.choices(kinds, [34, 8, 14, 12, 4, 4, 6, 8, 10])[0]
    if kind == "move":
        start, end = r.sample([placed(fill * r.uniform(1, 1.6)), placed(fill * r.uniform(1.3, 2))], 2)
        return [(start + share * (end - start)) @ pose for share in np.linspace(0, 1, count)]
    if kind == "shake":
        size, base = r.uniform(0.004, 0.025), _zoom(r.choice([fit, fill]) * r.uniform(1, 1.2))
        jolts = (
            (*(r.gauss(0, size) * canvas[axis] for axis in (0, 1)), r.gauss(0, size / 2))
            for _ in range(count)
        )
        return [_zoom(1, *jolt) @ base @ pose for jolt in jolts]
    if kind == "screen":
        corners = np.float32([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * canvas / 2
        seen = corners * r.uniform(0.75, 1) + [
            [r.uniform(-0.09, 0.09) * side for side in canvas] for _ in corners
        ]
        warp = cv2.getPerspectiveTransform(np.float32(corners), np.float32(seen)) @ _zoom(fit)
    else:
        warp = {
            "fit": _zoom(fit),
            "fill": _zoom(fill),
            "crop": placed(r.choice([fit, fill]) / r.uniform(0.43, 0.97)),
            "small": placed(fit * r.uniform(0.28, 0.9)),
            "stretch": _zoom(canvas[1] / source[1] * r.choice([1, r.uniform(1, 1.2)]), stretch=fit / fill),
            "tilt": _zoom(fit * r.choice([1, 1.2]), angle=r.uniform(-0.4, 0.4)),
        }[kind]
        if kind == "stretch":
            warp[0, 0] = warp[1, 1] * canvas[0] / source[0] * source[1] / canvas[1]
    return [warp @ pose] * count


def _tone(r: random.Random) -> Callable[[np.ndarray], np.ndarray]:
    levels, mix = np.arange(256) / 255, np.eye(3)
    if r.random() < 0.28:
        levels = (levels ** r.uniform(0.55, 1.7) - 0.5) * r.uniform(0.65, 1.45) + 0.5
        saturation = r.choice([0, 0.5, 1, 1.8])
        mix = saturation * mix + (1 - saturation) * np.array([0.3, 0.59, 0.11])
        mix = mix + r.uniform(-0.3, 0.3) * np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]])
    if r.random() < 0.03:
        levels = levels * r.uniform(0.15, 0.4)
    if r.random() < 0.03:
        levels = 1 - levels
    table = (255 * levels).clip(0, 255).astype(np.uint8)
    return lambda picture: cv2.LUT(cv2.transform(picture, mix), table)


def edited(r: random.Random, pictures: list[np.ndarray], other: Footage) -> list[np.ndarray]:
    """Return a copy of these pictures. `other` is unrelated footage, to stand behind or over them."""
    source = np.array(pictures[0].shape[1::-1])
    own = tuple((source * np.sqrt(384 * 216 / source.prod()) // 2 * 2).astype(int).tolist())
    canvas = own if r.random() < 0.35 else r.choice(CANVASES)
    warps, tone = _framing(r, source, np.array(canvas), len(pictures)), _tone(r)
    ground = r.choices(["black", "colour", "footage", "blur"], [5, 2, 3, 1.5])[0]
    ink = colour(r) if ground == "colour" else (0, 0, 0)
    painters = overlays(r, other) if r.random() < 0.33 else []
    blended = r.uniform(0.15, 0.35) if r.random() < 0.08 else 0
    blur = r.uniform(0.7, 3) if r.random() < 0.15 else 0
    noise = r.uniform(3, 12) if r.random() < 0.1 else 0
    vignette = np.outer(*(np.cos(np.linspace(-0.9, 0.9, side)) for side in canvas[::-1]))[..., None]
    is_vignetted, copies = r.random() < 0.08, []
    for index, (picture, warp) in enumerate(zip(pictures, warps, strict=True)):
        time, scale = index * INTERVAL, np.sqrt(abs(np.linalg.det(warp[:2, :2])))
        if ground in ("footage", "blur"):
            behind = other(time) if ground == "footage" else cv2.blur(cv2.resize(picture, (48, 48)), (7, 7))
            copy = cv2.resize(behind, canvas)
        else:
            copy = np.full((*canvas[::-1], 3), ink, np.uint8)
        picture = tone(cv2.GaussianBlur(picture, (0, 0), 0.4 / scale) if scale < 0.75 else picture)
        warp = _zoom(1, *(np.array(canvas) - 1) / 2) @ warp @ _zoom(1, *(1 - source) / 2)
        padded = cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        cv2.warpPerspective(padded, warp @ _zoom(1, -1, -1), canvas, copy, borderMode=cv2.BORDER_TRANSPARENT)
        if blended:
            copy = cv2.addWeighted(copy, 1 - blended, cv2.resize(other(time), canvas), blended, 0)
        for paint in painters:
            paint(copy, time)
        if blur:
            copy = cv2.GaussianBlur(copy, (0, 0), blur)
        if is_vignetted:
            copy = (copy * vignette).astype(np.uint8)
        if noise:
            grain = np.random.default_rng(r.getrandbits(32)).normal(0, noise, (*copy.shape[:2], 1))
            copy = (copy + grain).clip(0, 255).astype(np.uint8)
        copies.append(copy)
    return copies
