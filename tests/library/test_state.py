"""The SQLite files."""

from contextlib import closing
from pathlib import PureWindowsPath

from cdva.library.state import connect


def test_a_database_on_a_windows_share_opens(tmp_path):
    """Here //first/rest is /first/rest, so a local folder can stand in for the share."""
    share = PureWindowsPath(f"/{tmp_path}/50% #1?.sqlite")
    assert not share.as_uri().startswith("file:///")
    with closing(connect(share, "rwc")) as database:
        database.execute("CREATE TABLE kept (name)")
    assert (tmp_path / "50% #1?.sqlite").stat().st_size
