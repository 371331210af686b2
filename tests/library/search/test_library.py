"""What a search finds through the index, set against the exhaustive scan."""

import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support.libraries import black, copy_of, fill, film, joined, names, noise, save
from support.synthetic_descriptors import change, make_descriptor

from cdva import CdvaError, Library
from cdva.codec import DescriptorFile, dumps
from cdva.descriptor import Block
from cdva.errors import DescriptorError, ModelError
from cdva.library.index.keys import WORD_BITS
from cdva.library.index.part import PREFIX_RADIUS
from cdva.library.search import video_cache
from cdva.library.search.shortlist import POSTINGS_READ, WORDS_PER_SEGMENT, reach_for
from cdva.library.workers.executor import open_executor
from cdva.matching import PreparedVideo, compare


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("CDVA_CACHE", str(tmp_path / "cache"))
    return fill(tmp_path / "db")


@pytest.fixture
def decoded(monkeypatch):
    """The (file's name, segment) pairs whose tracks are decoded."""
    pairs, segment = set(), DescriptorFile.segment

    def counting(file, index, blocks=Block.ALL):
        if Block.TRACK in blocks:
            pairs.add((os.path.basename(file.name), index))
        return segment(file, index, blocks)

    monkeypatch.setattr(DescriptorFile, "segment", counting)
    return pairs


def assert_alike(result, whole):
    assert result.relation == whole.relation
    assert result.query_coverage == pytest.approx(whole.query_coverage, abs=0.01)
    assert result.reference_coverage == pytest.approx(whole.reference_coverage, abs=0.002)
    spans = [
        [t for s in match.segments for t in (s.query_start, s.query_end, s.reference_start, s.reference_end)]
        for match in (result, whole)
    ]
    assert spans[0] == pytest.approx(spans[1], abs=0.1)


def test_the_index_finds_what_the_scan_finds_in_fewer_files(db, decoded):
    library = Library(db)
    assert not decoded
    results = library.search(copy_of(1))
    assert names(results) == ["film1"]
    assert len({name for name, _ in decoded}) < len(library.paths())
    assert results == library.search(copy_of(1), exhaustive=True)
    assert library.search(film(3)) == []


def test_nearest_adds_videos_that_are_no_match(db):
    library = Library(db)
    results = library.search(copy_of(1), nearest=True)
    assert [result.match for result in results] == [True] + [False] * 9
    assert results == sorted(results, key=lambda result: -result.score)
    assert len(library.search(copy_of(1), nearest=True, top=15)) == 15
    assert len(library.search(copy_of(1), nearest=True, top=500)) == len(library.paths())


def test_footage_in_hundreds_of_videos_is_listed_in_all_and_crowds_out_nothing(db):
    common = dumps(film(3))
    for number in range(200):
        (db / f"common{number}.cdva").write_bytes(common)
    results = Library(db).search(joined(copy_of(3), copy_of(1)))
    assert names(results) == sorted(["film1", *(f"common{number}" for number in range(200))])


def test_features_in_many_videos_that_are_no_match_do_not_crowd_out_a_faint_copy(db):
    def with_other_pictures(segment):
        random = np.random.default_rng(0)
        tracks = (replace(t, levels=random.permutation(t.levels, axis=2)) for t in segment.tracks)
        return replace(segment, tracks=tuple(tracks))

    decoy = dumps(replace(film(3, 8), segments=tuple(map(with_other_pictures, film(3, 8).segments))))
    for number in range(100):
        (db / f"decoy{number}.cdva").write_bytes(decoy)
    faint = [
        replace(s, keyframes=(replace(s.keyframes[0], deep=noise(99).keyframes[0].deep),), representative=0)
        for s in copy_of(1).segments
    ]
    query = joined(film(3, 8), replace(copy_of(1), segments=tuple(faint)))
    assert names(Library(db).search(query)) == ["film1"]


def test_a_long_reference_is_decoded_in_part_with_the_result_of_the_whole(db, decoded):
    long = joined(black(), noise(50, 60), film(3), noise(51, 60), film(3), noise(52, 60), black())
    save(db / "long.cdva", long)
    (result,) = Library(db).search(copy_of(3))
    assert [round(segment.reference_start) for segment in result.segments] == [132, 256]
    assert_alike(result, compare(PreparedVideo(copy_of(3)), PreparedVideo(long)))
    assert sum(name == "long.cdva" for name, _ in decoded) < len(long.segments) / 3


def test_a_match_is_followed_beyond_the_segments_that_were_hit(db, decoded):
    first, *rest = film(4, 60).segments
    unlisted = [replace(segment, keyframes=(), representative=0) for segment in rest]
    long = joined(noise(50, 100), replace(film(4, 60), segments=(first, *unlisted)), noise(51, 100))
    save(db / "long.cdva", long)
    (result,) = Library(db).search(film(4, 60))
    assert result.relation == "contained"
    assert_alike(result, compare(PreparedVideo(film(4, 60)), PreparedVideo(long)))
    assert sum(name == "long.cdva" for name, _ in decoded) < len(long.segments)


def test_a_long_query_finds_each_of_its_sources(db):
    query = joined(copy_of(1), noise(60, 25), copy_of(2), noise(61, 5))
    library = Library(db)
    assert names(library.search(query)) == ["film1", "film2"]
    assert library.search(query) == library.search(query, exhaustive=True)


def test_blank_footage_matches_nothing_and_hides_nothing(db):
    save(db / "black.cdva", black())
    library, query = Library(db), joined(black(), copy_of(1))
    for exhaustive in False, True:
        assert names(library.search(query, exhaustive=exhaustive)) == ["film1"]


def test_refresh_follows_added_changed_moved_and_deleted_files(db):
    library = Library(db)
    odd = save(db / os.fsdecode(b"new \xff%?#\n/a.cdva"), film(1))
    library.refresh()
    assert names(library.search(copy_of(1))) == ["a", "film1"]
    assert odd in library.paths()

    before = odd.stat()
    os.utime(save(odd, film(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
    (db / "film1.cdva").rename(db / "moved.cdva")
    (db / "film2.cdva").unlink()
    assert library.search(copy_of(1)) == []
    assert not library.faults
    library.refresh()
    assert names(library.search(copy_of(1))) == ["moved"]
    assert names(library.search(copy_of(2))) == ["a"]


def test_threads_search_while_another_library_rewrites_the_index(db):
    library, done = Library(db), threading.Event()
    expected = library.search(copy_of(1))

    def search():
        while True:
            library.refresh()
            assert library.search(copy_of(1)) == expected
            if done.wait(0.02):
                return

    with ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(search) for _ in range(2)]
        try:
            for seed in range(30, 40):
                save(db / ".new", noise(seed, 6)).rename(db / f"{seed}.cdva")
                Library(db)
        finally:
            done.set()
        for reader in readers:
            reader.result()
    library.refresh()
    assert len(library.paths()) == 32


def test_workers_give_the_local_results_even_after_their_parts_were_replaced(db):
    library = Library(db)
    queries = [copy_of(1), db / "film2.cdva", film(3), joined(copy_of(1), noise(60, 25), copy_of(2))]
    expected = [library.search(query, nearest=True) for query in queries]
    for part in db.rglob("*.part"):
        part.unlink()
    with open_executor(workers=2) as executor:
        assert list(library.search_many(queries, nearest=True, executor=executor)) == expected


def test_damage_costs_one_file_and_is_reported_once(db, caplog):
    (db / "cut.cdva").write_bytes(dumps(film(1))[:500])
    with DescriptorFile(db / "film1.cdva") as file:
        last = file.directory[-1]
    data = bytearray(dumps(film(1)))
    data[last.offset + last.size - 10] ^= 1
    (db / "tracks.cdva").write_bytes(data)
    library = Library(db)
    for _ in range(2):
        assert names(library.search(copy_of(1))) == ["film1"]
    assert [fault.path for fault in library.faults] == [db / "cut.cdva", db / "tracks.cdva"]
    assert caplog.messages == library.faults
    with pytest.raises(DescriptorError, match="wrong checksum"):
        Library(db / "tracks.cdva").search(copy_of(1))

    save(db / "cut.cdva", film(1))
    (db / "tracks.cdva").unlink()
    library.refresh()
    assert names(library.search(copy_of(1))) == ["cut", "film1"]
    assert not library.faults


def test_other_models_are_refused(db):
    with pytest.raises(ModelError, match="encode both with the same"):
        Library(db).search(make_descriptor())
    save(db / "foreign.cdva", make_descriptor(deep_dimension=100))
    with pytest.raises(ModelError, match=r"foreign\.cdva.*encode both with the same"):
        Library(db)


def test_a_paper_profile_is_scanned_in_full(tmp_path):
    descriptors = [
        make_descriptor(seed=n, profile="tnip", deep_dimension=1024, deep_bits=4) for n in range(20)
    ]
    for number, descriptor in enumerate(descriptors):
        save(tmp_path / f"{number}.cdva", descriptor)
    library = Library(tmp_path)
    results = library.search(descriptors[7], nearest=True)
    assert names(results[:1]) == ["7"]
    assert results == library.search(descriptors[7], nearest=True, exhaustive=True)


def test_a_look_alike_with_a_higher_paper_score_does_not_push_out_a_match(tmp_path):
    def as_nip(descriptor):
        return change(descriptor, "header.model.profile", lambda _: "nip")

    query = as_nip(copy_of(1))
    save(tmp_path / "copy.cdva", as_nip(film(1)))
    save(tmp_path / "look-alike.cdva", change(query, "segments.0.tracks", lambda _: ()))
    library = Library(tmp_path)
    assert [result.match for result in library.search(query, nearest=True)] == [False, True]
    assert names(library.search(query, nearest=True, top=1)) == ["copy"]


def test_a_query_can_be_kept_from_its_own_file(db):
    save(db / "copy.cdva", copy_of(1))
    for others_only, expected in (False, ["copy", "film1"]), (True, ["copy"]):
        (answer,) = Library(db).answers([db / "film1.cdva"], others_only=others_only)
        assert names(answer.results) == expected


def test_a_descriptor_is_known_by_its_content_and_a_bad_query_by_its_error(db, tmp_path):
    library = Library(db)
    queries = [io.BytesIO(dumps(film(1))), tmp_path / "gone.cdva", save(tmp_path / "query.bin", film(2))]
    first, bad, last = library.answers(queries)
    assert (names(first.results), names(last.results)) == (["film1"], ["film2"])
    assert "gone.cdva: No such file" in str(bad.error)
    with pytest.raises(DescriptorError):
        list(library.search_many(queries[1:]))
    with pytest.raises(CdvaError, match="No such file"):
        Library(tmp_path / "gone")


def test_prepared_videos_are_kept_until_they_change_or_room_runs_out(db, monkeypatch):
    library, path = Library(db), db / "film1.cdva"
    assert library.video(path) is library.video(path)
    kept = library.video(save(path, film(2)))
    assert kept.descriptor == film(2)
    monkeypatch.setattr(video_cache, "_PREPARED_FACTOR", video_cache.CACHE_BYTES)
    library.video(db / "film2.cdva")
    assert library.video(path) is not kept


@pytest.mark.parametrize("segments", [10**5, 10**6, 4 * 10**6])
def test_a_word_reads_about_as_many_postings_in_any_large_library(segments):
    """Counts the random words of one Gaussian whose prefix is near enough to be read."""
    words = np.random.default_rng(0).integers(0, 2**WORD_BITS, int(WORDS_PER_SEGMENT * segments))
    prefixes = words >> (WORD_BITS - reach_for(segments, 512, 10).prefix_bits)
    read = np.count_nonzero(np.bitwise_count(prefixes ^ prefixes[0]) <= PREFIX_RADIUS)
    assert POSTINGS_READ / 2 < read < 1.05 * POSTINGS_READ
