"""`cdva inspect`: what a descriptor holds, and whether it is whole."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cdva.cli.console import print_json, printable, warn
from cdva.cli.options import JsonOption
from cdva.errors import DescriptorError
from cdva.files import DESCRIPTOR, write_output


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .cdva file.")],
    check: Annotated[bool, typer.Option("--check", help="Decode everything; exit 2 on any fault.")] = False,
    as_json: JsonOption = False,
    recover_to: Annotated[
        Path | None,
        typer.Option("--recover", metavar="OUT", help="Save the whole segments of a broken file as OUT."),
    ] = None,
) -> None:
    """Show a descriptor's model, source, segments and sizes."""
    from cdva.codec.summary import summarize

    if recover_to:
        _recover(file, recover_to)
    summary = summarize(recover_to or file, check)
    if as_json:
        print_json(summary)
    else:
        print("\n".join(map(printable, [*_overview(summary), *_segment_table(summary["segments"])])))


def _recover(broken: Path, output: Path) -> None:
    from cdva.codec import dumps, recover

    descriptor = recover(broken)
    if not descriptor.segments:
        raise DescriptorError(f"{broken}: there is no whole segment to recover")
    with write_output(output, DESCRIPTOR, [broken]) as file:
        file.write(dumps(descriptor))
    warn(f"{broken}: saved {len(descriptor.segments)} whole segment(s) as {output}")


def _overview(summary: dict) -> Iterator[str]:
    model, source, rate = summary["model"], summary["source"], summary["bytes_per_second"]
    picture = f", {source['width']}x{source['height']}" if source["width"] else ""
    spans = ", ".join(f"{start:.3f}-{end:.3f} s" for start, end in summary["spans"]) or "nothing"
    shares = Counter(summary["block_bytes"]).most_common()
    rows = {
        "File": f"{summary['file']} (format {summary['format_version']})",
        "Profile": model["profile"] + (f" ({model['variant']})" if model["variant"] else ""),
        "Backbone": f"{model['backbone']}, {model['deep_dimension']} values of {model['deep_bits']} bit(s)",
        "Tables": model["tables"],
        "Source": source["name"] + picture + (f", {source['size']:,} bytes" if source["size"] else ""),
        "Fingerprint": source["fingerprint"] or "none",
        **_facts(source["facts"]),
        "Duration": f"{summary['duration']:.3f} s",
        "Decoded": spans + (" (damaged: the rest is missing)" if summary["damaged"] else ""),
        "Contents": f"{len(summary['segments'])} segment(s), {summary['keyframes']} keyframe(s)",
        "Size": f"{summary['bytes']:,} bytes" + (f", {rate:,.0f} a second" if rate else ""),
        "Blocks": ", ".join(f"{name} {size:,}" for name, size in shares if size),
        "Ceiling": f"{'OVER' if summary['over_ceiling'] else 'within'} the {summary['ceiling_bytes']:,} bytes"
        f" of operating point {summary['operating_point']}",
    }
    if summary["checked"]:
        rows["Check"] = "every block decodes"
    return (f"{label:<12} {text}" for label, text in rows.items())


def _facts(facts: dict | None) -> dict[str, str]:
    if not facts:
        return {}
    pictures = [
        facts["codec"],
        facts["frame_rate"] and f"{facts['frame_rate']:.5g} frames a second",
        facts["bit_depth"] and f"{facts['bit_depth']} bits",
        facts["hdr"] and "HDR",
        facts["timecode"] and f"from {facts['timecode']}",
    ]
    rows = {"Pictures": ", ".join(filter(None, pictures))}
    for kind in "sound", "subtitles":
        rows[kind.title()] = ", ".join(
            f"{stream['codec']} {stream['language']}".strip() for stream in facts[kind]
        )
    if facts["programmes"]:
        rows["Programme"] = f"{facts['programme']}, of {', '.join(map(str, facts['programmes']))}"
    return {label: text for label, text in rows.items() if text}


def _segment_table(segments: list[dict]) -> Iterator[str]:
    if not segments:
        return
    blocks = [name for name in segments[0]["block_bytes"] if any(s["block_bytes"][name] for s in segments)]
    yield ""
    yield "".join(f"{title:>11}" for title in ("start", "end", "keyframes", "bytes", *blocks))
    for segment in segments:
        counts = segment["keyframes"], segment["bytes"], *(segment["block_bytes"][name] for name in blocks)
        yield f"{segment['start']:11.3f}{segment['end']:11.3f}" + "".join(f"{count:11,}" for count in counts)
