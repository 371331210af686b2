"""This codec's own features, as the default encoder stores them: borders removed, and reduced to bits."""

import cv2
import numpy as np

from cdva.descriptor import GAUSSIANS, Box
from cdva.encoder.samples import SAMPLE_AREA, render
from cdva.encoder.settings import Settings
from cdva.features.extractor import size_with_area
from cdva.features.scfv import DIMENSIONS
from cdva.video import Frame
from cdva.video.borders import picture_box


class CodecDescriber:
    """Gives "nip" or "scfv" as a unit vector of signs, whose cosine falls with the Hamming distance."""

    def __init__(self, name: str, device: str) -> None:
        settings = Settings(device=device)
        self._name, self._extractor, self._sift = name, settings.extractor(), settings.point().sift
        self.identity = repr((name, self._extractor.digest, self._extractor.deep, self._sift))

    def prepare(self, frame: Frame) -> np.ndarray:
        sample = frame.rgb(*size_with_area(frame.width, frame.height, SAMPLE_AREA))
        return render(frame, picture_box(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), Box()), self._sift.area)

    def describe(self, pictures: list[np.ndarray]) -> dict[str, np.ndarray]:
        signs = np.stack([self._nip(rgb) if self._name == "nip" else self._scfv(rgb) for rgb in pictures])
        return {self._name: signs / np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), 1)}

    def _nip(self, rgb: np.ndarray) -> np.ndarray:
        return 2.0 * self._extractor.deep_values(rgb) - 1

    def _scfv(self, rgb: np.ndarray) -> np.ndarray:
        scfv = self._extractor.handcrafted(rgb, self._sift)[0]
        signs = np.zeros((GAUSSIANS, DIMENSIONS), np.float32)
        signs[scfv.components] = 2.0 * (scfv.means[:, None] >> np.arange(DIMENSIONS) & 1) - 1
        return signs.ravel()
