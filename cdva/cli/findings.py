"""What became of each query of `cdva match`: printed as it comes, and kept for the files and the status."""

from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from cdva.cli.console import ERROR_STATUS, NO_MATCH_STATUS, print_json, warn
from cdva.cli.exits import command_line_message
from cdva.cli.tables import print_in_time_order, print_matches, shown
from cdva.codec import DescriptorFile
from cdva.descriptor import Descriptor
from cdva.errors import Fault
from cdva.library import Library
from cdva.library.search.queries import is_described, video_behind, warnings_for
from cdva.matching import Match, PreparedVideo
from cdva.web.outcomes import QueryOutcome

Style = Literal["table", "in order", "json"]


class Outputs(NamedTuple):
    csv: Path | None
    report: Path | None
    timeline: Path | None


class Findings:
    def __init__(self, style: Style, outputs: Outputs, programme: int | None) -> None:
        self._style, self._outputs, self._programme = style, outputs, programme
        self._has_matched = False
        self._duration: float | None = None
        self._outcomes: list[QueryOutcome] = []
        self._unread: list[Fault] = []
        self._results: list[Match] = []
        self._encoded: dict[str, PreparedVideo] = {}

    def fail(self, query: Path | BinaryIO, error: Exception) -> None:
        warn(line := command_line_message(error))
        self._outcomes.append(QueryOutcome(str(query) if isinstance(query, Path) else "-", line))

    def add(
        self, query: Path | BinaryIO, video: PreparedVideo, results: list[Match], library: Library
    ) -> None:
        source = video_behind(query, library.sources)
        warnings = tuple(warnings_for(video.descriptor, video.name, self._programme))
        self._outcomes.append(QueryOutcome(video.name, None, warnings, source.name))
        self._has_matched |= any(result.match for result in results)
        self._duration = video.duration
        if any(self._outputs):
            self._results += results
        # Of a video, the encoder has given the warnings, and the report could not read the descriptor again.
        if isinstance(query, Path) and is_described(query):
            for line in warnings:
                warn(line)
        elif self._outputs.report and results:
            self._encoded[video.name] = video

        name = shown(video.name, source.path, source.in_reach)
        if self._style == "json":
            for result in results:
                print_json(result.as_json())
        elif self._style == "in order":
            print_in_time_order(name, results, video.duration)
        else:
            print_matches(name, results, is_whole=not warnings)

    def add_reference(self, library: Library) -> None:
        """A library of one video is the other half of a pair, so it too must have been read whole."""
        [path] = library.paths()
        with DescriptorFile(path) as file:
            heads = Descriptor(file.header, (), file.trailer)
        for line in warnings_for(heads, str(library.path)):
            warn(line)
            self._unread.append(Fault(library.path, line))

    def write(self, library: Library) -> None:
        faults = library.faults + self._unread
        csv, report, timeline = self._outputs
        if csv:
            from cdva.web.spreadsheet import write_csv

            write_csv(csv, self._results, queries=self._outcomes, faults=faults)
        if report:
            from cdva.web.report import write_report

            write_report(
                report,
                self._results,
                sources=library.sources.folder,
                prepared=self._encoded,
                queries=self._outcomes,
                faults=faults,
            )
        if timeline and self._duration is not None:
            from cdva.library.timeline import write_timeline

            write_timeline(timeline, self._results, self._duration)

    @property
    def has_failures(self) -> bool:
        return any(outcome.error for outcome in self._outcomes)

    def status(self) -> int:
        if self.has_failures:
            return ERROR_STATUS
        if self._has_matched:
            return 0
        is_whole = not (self._unread or any(outcome.warnings for outcome in self._outcomes))
        return NO_MATCH_STATUS if is_whole else ERROR_STATUS
