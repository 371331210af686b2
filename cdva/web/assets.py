"""The scripts and styles that the report and the server's page share."""

from pathlib import Path

STATIC_FOLDER = Path(__file__).with_name("static")


def asset(name: str) -> str:
    return (STATIC_FOLDER / name).read_text(encoding="utf-8")
