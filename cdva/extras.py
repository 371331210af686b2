"""What to say when a job needs libraries that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from cdva.errors import CdvaError


@contextmanager
def needs(extra: str, job: str) -> Iterator[None]:
    """Turn a failure to find a library inside the block into one line that names the extra with it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'run pip install ".[{extra}]" in a clone of cdva'
        raise CdvaError(f"{job} needs the extra `{extra}`, for {error.name}: {remedy}") from error


def require_research(job: str) -> None:
    """Check for the extra `research` before any work is done, and without loading torch."""
    with needs("research", job):
        for name in ("torch", "torchvision", "timm", "onnx", "sklearn", "matplotlib"):
            if find_spec(name) is None:
                raise ModuleNotFoundError(name=name)
