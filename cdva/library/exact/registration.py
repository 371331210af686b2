"""Laying a query's frames over a source's.

A warp takes 0..1 across the source's frame to 0..1 across the query's. Pictures are compared as textures:
band-passed, so that tones do not count, and clipped, so that a bold caption weighs no more than its area.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

TEXTURE_LIMIT = 12
# The energy a pixel that is added to every sum, so that two blank pictures agree.
NOISE = 0.05
_MOST_STEPS = 5
_SETTLED_PIXELS = 0.08
_FEWEST_POINTS = 8
_INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Fit(NamedTuple):
    """`cost` is 1 less the correlation of the two textures."""

    cost: float
    warp: np.ndarray


def texture(picture: np.ndarray) -> np.ndarray:
    fine: np.ndarray = cv2.GaussianBlur(picture.astype(np.float32), (3, 3), 0)
    fine -= cv2.blur(fine, (5, 5))
    return np.clip(fine, -TEXTURE_LIMIT, TEXTURE_LIMIT, out=fine)


def cost_of(products: np.ndarray, ours: np.ndarray, theirs: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return the cost from the textures' products and energies, summed over so many pixels."""
    floor = NOISE * pixels + 1e-6
    return 1 - (products + floor) / np.sqrt((ours + floor) * (theirs + floor))


def without_perspective(warp: np.ndarray) -> np.ndarray:
    """Return the affine warp that moves the middle of the frame most alike."""
    points = np.array([(x, y, 1) for x in (0.25, 0.75) for y in (0.25, 0.75)])
    moved = points @ warp.T
    return np.vstack([np.linalg.lstsq(points, moved[:, :2] / moved[:, 2:])[0].T, (0, 0, 1)])


def onto_query(picture: np.ndarray, warp: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a source's picture as the query's frame of this shape shows it, with NaN around it."""
    pixels = _to_pixels(picture.shape) @ np.linalg.pinv(warp) @ _from_pixels(shape)
    laid = _warped(picture.astype(np.float32), pixels, shape, cv2.BORDER_REPLICATE)
    return np.where(_covered(picture.shape, pixels, shape).reshape(shape) > 0.99, laid, np.float32(np.nan))


class Pyramid:
    """Frames at halving sizes, each made on first use."""

    def __init__(self, pictures: list[np.ndarray]) -> None:
        self._pictures = {(index, 0): picture for index, picture in enumerate(pictures)}
        self._textures: dict[tuple[int, int], np.ndarray] = {}

    def picture(self, index: int, level: int) -> np.ndarray:
        if (index, level) not in self._pictures:
            larger = self.picture(index, level - 1)
            size = max(larger.shape[1] // 2, 4), max(larger.shape[0] // 2, 4)
            self._pictures[index, level] = cv2.resize(larger, size, interpolation=cv2.INTER_LINEAR)
        return self._pictures[index, level]

    def texture(self, index: int, level: int) -> np.ndarray:
        if (index, level) not in self._textures:
            self._textures[index, level] = texture(self.picture(index, level))
        return self._textures[index, level]


class Registration:
    """Compares frames on the grid of the source's pictures, halved `level` times."""

    def __init__(self, query: Pyramid, source: Pyramid, warp: np.ndarray, level: int) -> None:
        self.query, self.source = query, source
        (a, b), (c, d) = warp[:2, :2] / warp[2, 2]
        # How many halvings give the query the source's scale.
        finer = round(
            math.log(max(abs(a * d - b * c), 1e-4) * query.picture(0, 0).size / source.picture(0, 0).size, 4)
        )
        self.level = max(level, -finer)
        self._query_level = self.level + finer
        self._grid = source.picture(0, self.level).shape
        self._query_shape = query.picture(0, self._query_level).shape
        self._slopes: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def laid_over(self, frame: int, warp: np.ndarray) -> np.ndarray:
        """Return a query frame's flat texture on the source's grid."""
        picture = self.query.picture(frame, self._query_level).astype(np.float32)
        return texture(_warped(picture, self._in_pixels(warp), self._grid, cv2.BORDER_REPLICATE)).ravel()

    def covered(self, warp: np.ndarray) -> np.ndarray:
        """Return 1 for each pixel of the grid that the query's frame covers."""
        return _covered(self._query_shape, self._in_pixels(warp), self._grid)

    def fit(self, frame: int, source_frame: int, warp: np.ndarray, from_afar: bool = False) -> Fit:
        """Improve two frames' warp. Unless `from_afar`, it has to be right within a pixel or two."""
        for coarser in (2, 1, 0) if from_afar else (0,):
            fit = self._descend(frame, source_frame, warp, coarser)
            warp = fit.warp
        return fit

    def cost(self, frame: int, source_frame: int, warp: np.ndarray) -> float:
        """Return the cost of a warp as `fit` measures it."""
        return self._descend(frame, source_frame, warp, 0, steps=1).cost

    def warp_by_points(self, frame: int, source_frame: int) -> np.ndarray | None:
        """Find a warp with no guess at all, from corners that both frames show."""
        pictures = self.source.picture(source_frame, 0), self.query.picture(frame, 0)
        sift = cv2.SIFT.create(300)
        (theirs, their_looks), (ours, our_looks) = (sift.detectAndCompute(one, None) for one in pictures)
        if min(len(theirs), len(ours)) < _FEWEST_POINTS:
            return None
        pairs = cv2.BFMatcher(crossCheck=True).match(their_looks, our_looks)
        points = np.array([(theirs[pair.queryIdx].pt, ours[pair.trainIdx].pt) for pair in pairs], np.float32)
        if len(points) < _FEWEST_POINTS:
            return None
        affine, agree = cv2.estimateAffine2D(points[:, 0].copy(), points[:, 1].copy())
        if affine is None or agree.sum() < _FEWEST_POINTS:
            return None
        return (
            _from_pixels(pictures[1].shape) @ np.vstack([affine, (0, 0, 1)]) @ _to_pixels(pictures[0].shape)
        )

    def _in_pixels(self, warp: np.ndarray) -> np.ndarray:
        return _to_pixels(self._query_shape) @ warp @ _from_pixels(self._grid)

    def _descend(
        self, frame: int, source_frame: int, warp: np.ndarray, coarser: int, steps: int = _MOST_STEPS
    ) -> Fit:
        """Inverse compositional Lucas-Kanade, on every other pixel of every other row."""
        level, image = self.level + coarser, self.query.texture(frame, self._query_level + coarser)
        shape = self.source.picture(source_frame, level).shape
        theirs, slopes = self._template(source_frame, level)
        grid = (shape[0] + 1) // 2, (shape[1] + 1) // 2
        into, out_of = _to_pixels(image.shape), _from_pixels(shape) * (2, 2, 1)
        covered = _covered(image.shape, into @ warp @ out_of, grid)
        theirs, slopes = theirs * covered, slopes * covered
        their_energy, pixels = theirs @ theirs, covered.sum()
        best, solver = Fit(2.0, warp), None
        for left in reversed(range(steps)):
            ours = _warped(image, into @ warp @ out_of, grid, cv2.BORDER_CONSTANT).ravel() * covered
            cost = float(cost_of(ours @ theirs, our_energy := ours @ ours, their_energy, pixels))
            if cost >= best.cost:
                break
            best = Fit(cost, warp)
            if not left or min(our_energy, their_energy) <= NOISE * pixels:
                break
            if solver is None:
                hessian = (slopes @ slopes.T).astype(float)
                solver = np.linalg.inv(hessian + (1e-4 * hessian.trace() + 1e-6) * np.eye(6))
            step = 1.3 * solver @ (slopes @ (ours * math.sqrt(their_energy / our_energy) - theirs))
            if np.abs(step).max() * shape[1] < _SETTLED_PIXELS:
                break
            a, b, c, d, e, f = step.tolist()
            warp = warp @ np.array([[1 - a, -b, (a + b) / 2 - c], [-d, 1 - e, (d + e) / 2 - f], [0, 0, 1]])
        return best

    def _template(self, frame: int, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a source frame's texture, and how each of an affine warp's six numbers changes it."""
        if (frame, level) not in self._slopes:
            whole = self.source.texture(frame, level)
            across, down = (
                cv2.Sobel(whole, cv2.CV_32F, *axis, ksize=1, scale=side / 2)[::2, ::2].ravel()
                for axis, side in (((1, 0), whole.shape[1]), ((0, 1), whole.shape[0]))
            )
            places = _places(whole.shape)
            self._slopes[frame, level] = whole[::2, ::2].ravel(), np.vstack([across * places, down * places])
        return self._slopes[frame, level]


def _warped(picture: np.ndarray, pixels: np.ndarray, grid: tuple[int, ...], border: int) -> np.ndarray:
    if abs(pixels[2, 0]) + abs(pixels[2, 1]) < 1e-9:
        return cv2.warpAffine(
            picture, pixels[:2] / pixels[2, 2], grid[::-1], flags=_INVERSE, borderMode=border
        )
    return cv2.warpPerspective(picture, pixels, grid[::-1], flags=_INVERSE, borderMode=border)


def _covered(shape: tuple[int, ...], pixels: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Mark the grid's pixels that fall on a picture, and not at the rim of either, where textures differ."""
    return (_warped(_inside(shape, 2), pixels, grid, cv2.BORDER_CONSTANT) * _inside(grid, 1)).ravel()


@lru_cache(64)
def _inside(shape: tuple[int, ...], rim: int) -> np.ndarray:
    mask = np.zeros(shape, np.float32)
    mask[rim:-rim, rim:-rim] = 1
    return mask


@lru_cache(64)
def _places(shape: tuple[int, ...]) -> np.ndarray:
    y, x = np.mgrid[: shape[0] : 2, : shape[1] : 2].reshape(2, -1) + 0.5
    return np.array([x / shape[1] - 0.5, y / shape[0] - 0.5, np.ones_like(x)], np.float32)


@lru_cache(64)
def _to_pixels(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]])


@lru_cache(64)
def _from_pixels(shape: tuple[int, ...]) -> np.ndarray:
    return np.linalg.inv(_to_pixels(shape))
