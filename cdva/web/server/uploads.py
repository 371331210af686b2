"""An upload is bytes in memory and a label. Only workers decode its video, and they open no file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from http import HTTPStatus

import numpy as np

from cdva.codec import DescriptorFile
from cdva.codec.metadata import MAGIC
from cdva.descriptor import Descriptor
from cdva.encoder import Settings, encode
from cdva.library.workers import heartbeat
from cdva.web.report.pictures import Detail, View, source_frames
from cdva.web.server.limits import MIB, Refusal

_BYTES_PER_OBJECT = 128


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes

    @property
    def is_descriptor(self) -> bool:
        return self.data.startswith(MAGIC)

    def read_descriptor(self, memory_bytes: int) -> Descriptor:
        """Check and decode every block, unless they unpack to more than `memory_bytes`."""
        segments, room = [], memory_bytes
        with DescriptorFile(self.name, self._file()) as file:
            for index in range(len(file.directory)):
                segments.append(file.segment(index))
                if (room := room - _memory(segments[-1])) < 0:
                    raise Refusal(
                        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                        f"{self.name}: unpacks to more than {memory_bytes / MIB:g} MiB",
                    )
        return Descriptor(file.header, tuple(segments), file.trailer)

    def encode(self, settings: Settings) -> Descriptor:
        return encode(self._file(), settings, progress=report_progress)

    def frames(self, views: Sequence[View], detail: Detail, programme: int | None) -> dict[View, dict]:
        return source_frames(self._file(), views, detail, programme)

    def _file(self) -> io.BytesIO:
        file = io.BytesIO(self.data)
        file.name = self.name
        return file


def report_progress(done: float, total: float | None) -> None:
    heartbeat(min(done / total, 1) if total else 0)


def _memory(value: object) -> int:
    """Return about how many bytes a record takes."""
    if isinstance(value, np.ndarray):
        return _BYTES_PER_OBJECT + value.nbytes
    if is_dataclass(value):
        return _BYTES_PER_OBJECT + sum(_memory(getattr(value, field.name)) for field in fields(value))
    return sum(map(_memory, value)) if type(value) is tuple else 0
