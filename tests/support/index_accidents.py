"""Index a library in processes that are killed or run out of room, and check the next run after each.

    index_accidents.py DB QUERY

It is a program, because it forks: starting Python for each trial would leave few kills inside the work.
"""

import json
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from cdva import CdvaError, Library
from cdva.library import index_folder
from cdva.library.index import update as indexing

TRIALS = {"killed": 50, "out of room": 10}


def start_indexing(db, largest_file=None):
    if child := os.fork():
        return child
    status = 1
    try:
        if largest_file is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        index_folder(db, workers=1)
        status = 0
    except CdvaError:
        status = 2
    finally:
        os._exit(status)


def outcome(child):
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "finished", 2: "out of room", -signal.SIGKILL: "killed"}[status]


def main(db, query):
    indexing.BATCH_BYTES, indexing.BATCHES_BETWEEN_MERGES = 12_000, 2
    paths = sorted(db.rglob("*.cdva"))
    contents = [path.read_bytes() for path in paths]
    expected = Library(db, workers=1).search(query, nearest=True)
    choices, counts, seconds = random.Random(0), Counter(), 0.2
    for accident, wanted in TRIALS.items():
        while counts[accident] < wanted:
            if choices.random() < 0.3:
                shutil.rmtree(db / ".cdva-state")
            for path in choices.sample(paths, len(paths) // 2):
                os.utime(path, ns=(0, choices.randrange(10**18)))
            if accident == "killed":
                child = start_indexing(db)
                time.sleep(choices.uniform(0, seconds))
                os.kill(child, signal.SIGKILL)
            else:
                child = start_indexing(db, choices.randrange(20_000))
            counts[result := outcome(child)] += 1
            # Keep the kills spread over the whole run, however long that takes here.
            seconds *= 0.7 if result == "finished" else 1.05
            if result != "finished":
                assert Library(db, workers=1).search(query, nearest=True) == expected
                index_folder(db, workers=1)
                assert not list(db.rglob("*.partial"))
    assert [path.read_bytes() for path in paths] == contents
    print(json.dumps({accident: counts[accident] for accident in TRIALS}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
