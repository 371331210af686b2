"""Which files of a folder are worth opening."""

import os
from pathlib import Path

from cdva.walk import walk

# A list of what to pass over, as videos come with too many suffixes, and with none, to list those.
_OTHER_KINDS = {
    "descriptors": "cdva",
    "notes": "txt md rst nfo log json jsonl xml yaml yml toml ini cfg csv tsv htm html css js py sh bat",
    "documents": "pdf rtf doc docx odt xls xlsx ods ppt pptx odp svg",
    "subtitles": "srt vtt ass ssa sub idx sup smi ttml lrc",
    "sidecars": "xmp aae thm ifo bup url lnk torrent sfv md5 sha1 sha256 par2",
    "playlists": "m3u m3u8 pls cue mpd ffconcat xspf",
    "databases": "db sqlite sqlite3 db-wal db-shm sqlite-wal sqlite-shm faiss npy npz",
    "archives and programs": "zip gz bz2 xz zst tar rar 7z exe dll",
    "unfinished": "tmp part crdownload lock",
    "sound": "mp3 mp2 m4a m4b aac ac3 eac3 dts flac wav aif aiff oga opus wma mka ape wv amr mid midi",
}
_OTHER_SUFFIXES = frozenset(f".{suffix}" for kind in _OTHER_KINDS.values() for suffix in kind.split())
_NOTE_NAMES = frozenset({"readme", "license", "licence", "copying", "notice", "md5sums", "sha256sums"})


def is_media_name(path: str | os.PathLike[str]) -> bool:
    """Tell whether a file of this name may be a video or an image."""
    name = os.path.basename(path).lower()
    return not (name.startswith(".") or name in _NOTE_NAMES or os.path.splitext(name)[1] in _OTHER_SUFFIXES)


def find_media(folder: str | os.PathLike[str]) -> list[Path]:
    """List the files under `folder` that may be videos or images, sorted.

    Broken links and unreadable folders are listed too, so that opening them reports the fault.
    """
    found = walk(folder, is_media_name)
    return sorted(Path(folder, name) for name in [*found.files, *found.unreadable])
