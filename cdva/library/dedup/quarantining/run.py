"""The last step of dedup, and its undoing. Nothing is ever deleted."""

import errno
import os
from dataclasses import dataclass, field
from pathlib import Path

from cdva.errors import CdvaError, describe, require_path
from cdva.files import DESCRIPTOR_SUFFIX, AnyPath, is_same_file
from cdva.library.dedup.quarantining.companions import Neighbourhood
from cdva.library.dedup.quarantining.folder import RECORDS, Folder, Moved, is_in_quarantine, open_folder
from cdva.library.dedup.quarantining.moving import sha256_of
from cdva.library.dedup.quarantining.plan import Choice, choices, default_plan, read_plan
from cdva.library.dedup.results import Duplicates
from cdva.library.sources import Sources
from cdva.library.stamp import Stamp
from cdva.progress import Progress
from cdva.video import find_media


@dataclass(frozen=True)
class Moves:
    """The `files` that moved. `left` has a line for each video that is better off where it is, and `faults`
    one for each that should have moved and could not.
    """

    files: list[Moved] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def prepare_quarantine(folder: AnyPath, library: AnyPath, plan: AnyPath | None) -> None:
    """Refuse now a folder or a plan that cannot serve, and put back what a killed run had on its way."""
    if plan is not None:
        read_plan(plan)
    if Path(os.path.realpath(folder)).is_relative_to(real := os.path.realpath(library)):
        raise CdvaError(f"{folder}: lies in {library}; choose a quarantine folder outside it")
    if Path(real).is_relative_to(os.path.realpath(folder)):
        raise CdvaError(f"{folder}: holds {library}; choose a quarantine folder of its own")
    if os.path.isdir(folder) and not Path(folder, RECORDS).is_dir() and find_media(folder):
        raise CdvaError(f"{folder}: holds other files; choose a new or an empty folder for the quarantine")
    with open_folder(Path(folder)) as held:
        held.put_back(everything=False)


def quarantine(
    found: Duplicates,
    folder: AnyPath,
    plan: AnyPath | None = None,
    *,
    progress: Progress = lambda done, total: None,
) -> Moves:
    """Move the verified lesser copies into `folder`, or else the videos that the `plan` file names."""
    require_path("folder", folder)
    chosen = {c.video: c for c in choices(found, default_plan(found) if plan is None else read_plan(plan))}
    with open_folder(Path(folder)) as held:
        run = _Run(found, held, chosen)
        for done, choice in enumerate(chosen.values()):
            progress(done, len(chosen))
            if not run.carry_out(choice):
                break
    return run.moves


def restore(folder: AnyPath) -> Moves:
    """Put all that is in a quarantine folder back where it was. No file is replaced."""
    require_path("folder", folder)
    if not Path(folder, RECORDS).is_dir():
        raise CdvaError(f"{folder}: {'not a quarantine' if os.path.exists(folder) else 'no such'} folder")
    with open_folder(Path(folder)) as held:
        restored, faults = held.put_back(everything=True)
    return Moves(restored, [], faults)


class _Stays(Exception):
    """Moving a video would orphan another file, lose it, or free nothing."""


class _Run:
    def __init__(self, found: Duplicates, folder: Folder, chosen: dict[Path, Choice]) -> None:
        self.moves = Moves(faults=folder.put_back(everything=False)[1])
        self._folder, self._chosen, self._held = folder, chosen, folder.origins()
        self._neighbourhood = Neighbourhood()
        self._digests = {Path(f.video): f.sha256 for group in found.groups for f in group.files if f.video}
        matches = [*found.versions, *found.overlaps, *(m for one in found.common for m in one.matches)]
        self._descriptors = {m.query_video: m.query for m in matches} | {
            m.reference_video: m.reference for m in matches
        }
        videos = [[Sources().locate(path).path for path in paths] for paths in found.links]
        self._linked = {video for same in videos if len(set(same) - {None}) > 1 for video in same}
        self._checked: dict[Path, Stamp] = {}

    def carry_out(self, choice: Choice) -> bool:
        """Move a video and all that goes with it, or say why not. Return whether others can still move."""
        if choice.video in self._held and not os.path.lexists(choice.video):
            return True
        try:
            moved = self._folder.take(self._all_that_goes(choice))
            self.moves.files.extend(moved)
            self._held.update(file.origin for file in moved)
        except _Stays as reason:
            self.moves.left.append(f"{choice.video}: stays, as {reason}")
        except CdvaError as error:
            self.moves.faults.append(str(error))
        except OSError as error:
            self.moves.faults.append(f"{choice.video}: was not moved: {error.strerror or describe(error)}")
            return error.errno not in (errno.ENOSPC, errno.EDQUOT)
        return True

    def _all_that_goes(self, choice: Choice) -> list[Path]:
        if choice.refused:
            raise CdvaError(f"{choice.video}: {choice.refused}, so it stays")
        # Where the copy to keep has the same name, it takes this one's place in a pair.
        is_replaced = choice.keeper.with_suffix("") == choice.video.with_suffix("")
        partners = [] if is_replaced else self._neighbourhood.partners(choice.video)
        together = [choice, *(self._partner(choice, path) for path in partners)]
        leaving = frozenset(one.video for one in together)
        sidecars = [path for one in together for path in self._sidecars(one, leaving)]
        for one in together:
            if is_in_quarantine(one.video):
                raise _Stays("it is in a quarantine folder already")
            if is_in_quarantine(one.keeper) or is_same_file(one.video, one.keeper):
                raise _Stays(f"the copy to keep, {one.keeper}, is the same file or is in a quarantine folder")
            self._check(one.video)
            self._check(one.keeper)
        return list(dict.fromkeys([*(one.video for one in together), *sidecars]))

    def _partner(self, choice: Choice, path: Path) -> Choice:
        """Both halves of a pair go together, and only where a whole pair is kept for them."""
        partner = self._chosen.get(path)
        if not partner or partner.refused:
            raise _Stays(f"it forms a pair with {path.name}")
        if choice.is_copy and partner.keeper not in self._neighbourhood.partners(choice.keeper):
            raise _Stays(f"it forms a pair with {path.name}, and the copies to keep form none")
        return partner

    def _sidecars(self, choice: Choice, leaving: frozenset[Path]) -> list[Path]:
        video, near = choice.video, self._neighbourhood
        if near.links(video) or video in self._linked or video.is_symlink() or os.stat(video).st_nlink > 1:
            raise _Stays("it is a link, or has links to it")
        sidecars = near.sidecars(video, leaving)
        if odd := next((path for path in sidecars if path.is_symlink() or not path.is_file()), None):
            raise _Stays(f"its sidecar {odd.name} is not a plain file")
        if choice.is_copy and (own := [path for path in sidecars if not _is_remade(path)]):
            theirs = [
                path for path in near.named_after(choice.keeper) if path.is_file() and path not in sidecars
            ]
            kept = set(map(sha256_of, theirs))
            if only := next((path for path in own if sha256_of(path) not in kept), None):
                raise _Stays(f"the copy to keep has nothing like its sidecar {only.name}")
        return sidecars

    def _check(self, video: Path) -> None:
        """Read all of a video, and raise unless it is still what was compared."""
        if self._checked.get(video) == (stamp := Stamp.of(video)):
            return
        if not (digest := self._digests.get(video)):
            file = Sources(video.parent).locate(self._descriptors.get(str(video), video))
            digest = (file.digest.hex() or sha256_of(video)) if file.in_reach and file.path == video else None
        if not digest or sha256_of(video) != digest:
            raise CdvaError(f"{video}: has changed since it was compared, so it and its copies stay")
        self._checked[video] = stamp


def _is_remade(sidecar: Path) -> bool:
    """Descriptors, and the metadata that macOS leaves on other systems' disks, hold nothing of a person's."""
    return sidecar.suffix == DESCRIPTOR_SUFFIX or sidecar.name.startswith("._")
