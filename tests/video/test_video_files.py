import subprocess
import sys

import numpy as np

from cdva.video import find_media, fingerprint, is_media_name


def test_a_fingerprint_follows_content_not_names(tmp_path):
    def of(data, name="a"):
        (tmp_path / name).write_bytes(data)
        return fingerprint(tmp_path / name)

    large = np.random.default_rng(0).bytes(1_000_000)
    small = large[:100_000]
    assert of(large) == of(large, "moved") and len(of(b"")) == 16
    variants = [large, large + b"\0", b"?" + large[1:], large[:-1] + b"?", small, b""]
    variants += [small[:at] + bytes([small[at] ^ 1]) + small[at + 1 :] for at in range(0, 100_000, 5000)]
    assert len({of(data) for data in variants}) == len(variants)


def test_only_what_is_plainly_not_media_is_passed_over():
    assert all(map(is_media_name, ["a.MP4", "b.ts", "c.jpg", "capture", "d.ogg", ".cache/e.unheard-of"]))
    others = ["a.TXT", "b.srt", "Thumbs.db", ".DS_Store", "._a.mp4", "a.mp4.cdva", "c.mp3", "README"]
    assert not any(map(is_media_name, others))


def test_a_walk_is_sorted_and_survives_link_loops(tmp_path):
    for name in ("top/b.mp4", "top/a/z.mkv", "top/a/z.srt", "top/.trash/c.mp4", "outside/d.avi"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    top = tmp_path / "top"
    (top / "a" / "loop").symlink_to(top)
    (top / "linked").symlink_to(tmp_path / "outside")
    (top / "self.mp4").symlink_to(top / "self.mp4")
    assert find_media(top) == [top / name for name in ("a/z.mkv", "b.mp4", "linked/d.avi", "self.mp4")]


def test_walking_and_fingerprinting_do_not_load_the_decoder():
    script = "import sys, cdva.video.discovery, cdva.video.digests; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
