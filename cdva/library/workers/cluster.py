"""Worker processes on the machines of a Dask cluster.

Dask carries opaque bytes, and each of its threads hands them to a process of ours. A crashing decoder would
otherwise take down a Dask worker three times over, with every task that shared it.
"""

import logging
import threading
from concurrent.futures import CancelledError
from contextlib import suppress

from cdva.extras import needs
from cdva.library.workers.process import ClusterError, Processes, Watcher, WorkerError

_LOOK_SECONDS = 2

_processes = Processes()


def _perform(task: bytes, patience: float) -> bytes:
    return _processes.perform(task, patience)


class Cluster:
    """A connection to the scheduler at `address`."""

    def __init__(self, address: str) -> None:
        with needs("cluster", "running on a scheduler"):
            from distributed import Client
        self._address = address
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(f"{address}: no Dask scheduler answers at this address") from error
        self._closed = threading.Event()
        threading.Thread(target=self._tell_of_waits, daemon=True).start()

    def _tell_of_waits(self) -> None:
        """Dask waits in silence before its first worker has joined, and after its last has left."""
        had_workers = True
        while not self._closed.wait(_LOOK_SECONDS):
            with suppress(Exception):  # The tasks report a lost scheduler.
                has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    logging.getLogger("cdva").warning("%s: waiting for a Dask worker to join", self._address)
                had_workers = has_workers

    def perform(self, task: bytes, patience: float, watch: Watcher | None = None) -> bytes:
        """As `Processes.perform`, but heartbeats stay on the worker's machine."""
        from distributed import KilledWorker

        try:
            return self._client.submit(_perform, task, patience, pure=False).result()
        except KilledWorker as error:
            raise WorkerError("every Dask worker that tried it died") from error
        except Exception as error:
            # Dask has several errors for a lost connection, depending on when it was lost.
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise ClusterError(f"{self._address}: lost the Dask scheduler") from error
            raise

    def close(self) -> None:
        self._closed.set()
        self._client.close()
