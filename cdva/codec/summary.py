"""What a file holds and where its bytes go, as plain data. Times are seconds."""

import os
from collections import Counter
from dataclasses import asdict

from cdva.codec.limits import budget
from cdva.codec.metadata import FORMAT_VERSION
from cdva.codec.reader import DescriptorFile
from cdva.descriptor import Block, Facts


def _plain(facts: Facts) -> dict:
    sound = [asdict(stream) for stream in facts.sound]
    for stream in sound:
        stream["duration"] = stream.pop("duration_ms") / 1000
    return asdict(facts) | {"frame_rate": float(facts.frame_rate), "sound": sound}


def summarize(path: str | os.PathLike[str], check: bool = False) -> dict:
    """Describe a file from its heads alone. With `check`, also verify and decode every block."""
    with DescriptorFile(path) as file:
        segments: list[dict] = [
            {
                "start": entry.start_ms / 1000,
                "end": entry.end_ms / 1000,
                "keyframes": len(file.segment(index, Block.ALL if check else Block(0)).keyframes),
                "offset": entry.offset,
                "bytes": entry.size,
                "block_bytes": file.block_sizes(index),
            }
            for index, entry in enumerate(file.directory)
        ]
    block_bytes: Counter[str] = Counter()
    for segment in segments:
        block_bytes.update(segment["block_bytes"])
    trailer, source = file.trailer, file.trailer.source
    ceiling = budget(file.header.operating_point, trailer.duration_ms)
    return {
        "file": file.name,
        "format_version": FORMAT_VERSION,
        "model": asdict(file.header.model),
        "operating_point": file.header.operating_point,
        "source": {
            "name": source.name,
            "size": source.size,
            "width": source.width,
            "height": source.height,
            "fingerprint": source.fingerprint.hex(),
            "offset": source.offset_ms / 1000,
            "facts": source.facts and _plain(source.facts),
        },
        "duration": trailer.duration_ms / 1000,
        "spans": [[start_ms / 1000, end_ms / 1000] for start_ms, end_ms in trailer.spans_ms],
        "damaged": trailer.damaged,
        "keyframes": sum(segment["keyframes"] for segment in segments),
        "bytes": file.size,
        "bytes_per_second": round(1000 * file.size / trailer.duration_ms, 1) if trailer.duration_ms else None,
        "ceiling_bytes": ceiling,
        "over_ceiling": file.size > ceiling,
        "block_bytes": {**block_bytes, "framing": file.size - block_bytes.total()},
        "checked": check,
        "segments": segments,
    }
