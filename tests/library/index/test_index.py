"""The index on disk: it answers alike however it was built, and no accident leaves it wrong."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT
from support.libraries import copy_of, fill, film, names, noise, save

from cdva import CdvaError, Library
from cdva.library import index_folder
from cdva.library.index import update as indexing
from cdva.library.index.catalogue import Catalogue
from cdva.library.index.keys import Keys
from cdva.library.index.part import DISTANCE_BITS, MAX_HITS, SEGMENT_BITS, Part, Reach, write_part
from cdva.library.search import shortlist


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    return fill(tmp_path / "db")


def state(folder):
    return {
        path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.suffix in (".part", ".sqlite")
    }


def unpack(hits):
    pairs, distances = np.divmod(hits, 1 << DISTANCE_BITS)
    return sorted(zip(*np.divmod(pairs, 1 << SEGMENT_BITS), distances, strict=True))


@pytest.mark.parametrize("prefix_bits", [0, 3, 8])
def test_a_part_returns_exactly_the_keys_within_reach(tmp_path, prefix_bits):
    random = np.random.default_rng(0)

    def keys(words, codes):
        return Keys(
            random.choice([0, 7, 511], words).astype(np.uint16),
            random.integers(1 << 32, size=words, dtype=np.uint32),
            random.integers(50, size=words, dtype=np.uint32),
            random.integers(256, size=(codes, 64), dtype=np.uint8),
            random.integers(50, size=codes, dtype=np.uint32),
        )

    held, asked, dead = keys(200_000, 70_000), keys(6, 2), np.array([3, 4])
    hits = Part(write_part(tmp_path, [held], 50)).look_up(asked, Reach(prefix_bits, 8, 225), dead)

    differing = asked.words[:, None] ^ held.words
    in_prefix = np.bitwise_count((differing & 0xFF) >> (8 - prefix_bits)) <= 2
    reachable = (asked.gaussians[:, None] == held.gaussians) & in_prefix
    code_distances = np.bitwise_count(asked.codes[:, None] ^ held.codes).sum(axis=2)
    for found, distances, near, owners in (
        (
            hits.words,
            np.bitwise_count(differing),
            reachable & (np.bitwise_count(differing) <= 8),
            held.word_owners,
        ),
        (hits.codes, code_distances, code_distances <= 225, held.code_owners),
    ):
        probes, rows = np.nonzero(near & ~np.isin(owners, dead))
        assert len(probes) > 100
        assert unpack(found) == sorted(zip(probes, owners[rows], distances[probes, rows], strict=True))


def test_a_word_that_is_everywhere_is_dropped(tmp_path):
    words = np.uint32([0] * (MAX_HITS + 1) + [0xFFFFFFFF])
    no_codes = np.empty((0, 64), np.uint8), np.empty(0, np.uint32)
    held = Keys(np.zeros(len(words), np.uint16), words, np.arange(len(words), dtype=np.uint32), *no_codes)
    asked = Keys(*(array[-2:] for array in held))
    hits = Part(write_part(tmp_path, [held], len(words))).look_up(asked, Reach(4, 8, 0), np.empty(0, int))
    assert hits.flooded.tolist() == [True, False]
    assert unpack(hits.words) == [(1, MAX_HITS + 1, 0)]


def test_results_do_not_depend_on_how_the_index_grew(db, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "POSTINGS_READ", 2)  # Prefixes as long as a large library's.
    queries = copy_of(1), film(3)
    expected = list(Library(db).search_many(queries, nearest=True))
    shutil.rmtree(db / ".cdva-state")
    stock = db.rename(tmp_path / "stock")
    for number, path in enumerate(sorted(stock.rglob("*.cdva"), reverse=True)):
        save(db / "others" / "passing.cdva", film(1 + number % 3))
        shutil.copy(path, db / path.relative_to(stock))
        index_folder(db)
    (db / "others" / "passing.cdva").unlink()
    assert list(Library(db).search_many(queries, nearest=True)) == expected
    assert len(list(db.rglob("*.part"))) <= 4

    monkeypatch.setattr(indexing, "BATCH_BYTES", 1)
    monkeypatch.setattr(indexing, "BATCHES_BETWEEN_MERGES", 3)
    monkeypatch.setattr(indexing, "MAX_PART_POSTINGS", 500)
    index_folder(db, rebuild=True, workers=2)
    assert len(list(db.rglob("*.part"))) > 4
    assert list(Library(db).search_many(queries, nearest=True)) == expected


def test_an_update_touches_only_what_changed(db, monkeypatch):
    index_folder(db)
    before = state(db)
    Library(db).refresh()
    assert state(db) == before

    indexed, keys_of = [], indexing.keys_of
    monkeypatch.setattr(indexing, "keys_of", lambda *given: indexed.append(given) or keys_of(*given))
    save(db / "new.cdva", film(3))
    assert index_folder(db).videos == 23
    assert len(indexed) == 1
    assert all(state(db)[path] == time for path, time in before.items() if path.suffix == ".part")


def test_deleted_videos_give_their_room_back(db):
    full = index_folder(db).index_bytes
    shutil.rmtree(db / "others")
    assert index_folder(db).index_bytes < full / 2
    assert len(list(db.rglob("*.part"))) == 1


@pytest.mark.parametrize("pattern", ["*.part", "catalogue.sqlite", "lock"])
@pytest.mark.parametrize("accident", ["deleted", "cut", "overwritten"])
def test_a_damaged_index_is_made_again(db, tmp_path, pattern, accident):
    index_folder(db)
    (path,) = db.rglob(pattern)
    data = path.read_bytes()
    path.unlink()
    if accident != "deleted":
        path.write_bytes(data[: len(data) // 2] if accident == "cut" else b"\xab" * (len(data) or 4096))
    save(db / "new.cdva", film(1))
    assert names(Library(db).search(copy_of(1))) == ["film1", "new"]
    assert not (tmp_path / "cache" / "state").exists()


def test_a_read_only_folder_keeps_its_index_and_the_cache_takes_the_rest(db, tmp_path, monkeypatch):
    index_folder(db)
    before, writing = state(db), Catalogue.writing

    def refusing(catalogue, rebuild):
        # Permissions would not stop a test that runs as root.
        if catalogue.folder.is_relative_to(db):
            raise PermissionError(13, "Permission denied")
        return writing(catalogue, rebuild)

    monkeypatch.setattr(Catalogue, "writing", refusing)
    save(db / "new.cdva", film(1))
    save(db / "film1.cdva", noise(70))
    library = Library(db)
    assert (names(library.search(copy_of(1))), names(library.search(copy_of(2)))) == (["new"], ["film2"])
    assert state(db) == before
    assert sorted(Catalogue(next((tmp_path / "cache").rglob("*.part")).parent).read()) == [
        "film1.cdva",
        "new.cdva",
    ]


def test_with_nowhere_to_write_a_search_scans_and_indexing_fails(db, tmp_path, caplog):
    query = copy_of(1)
    (db / ".cdva-state").touch()
    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache" / "state").touch()
    assert names(Library(db).search(query)) == ["film1"]
    assert "22 descriptors are searched without it" in caplog.text
    with pytest.raises(CdvaError, match="cannot write the index"):
        index_folder(db)


def test_a_folder_with_an_odd_name_and_a_loop_of_links_is_indexed(db, tmp_path):
    folder = db.rename(tmp_path / os.fsdecode(b"odd \xff?#%41"))
    (folder / "others" / "loop").symlink_to(folder)
    (folder / "._film1.cdva").write_text("a resource fork")
    (folder / "broken.cdva").symlink_to(folder / "gone")
    summary = index_folder(folder)
    assert (summary.videos, summary.faults) == (22, [f"{folder}/broken.cdva: No such file or directory"])
    assert names(Library(folder).search(copy_of(1))) == ["film1"]
    assert len(list((folder / ".cdva-state").rglob("*.part"))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="the trials fork")
def test_kills_and_full_disks_at_random_moments_leave_the_same_results(db, tmp_path):
    trials = ROOT / "tests" / "support" / "index_accidents.py"
    query = save(tmp_path / "query.cdva", copy_of(1))
    output = subprocess.run([sys.executable, trials, db, query], capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stderr
    assert json.loads(output.stdout) == {"killed": 50, "out of room": 10}
