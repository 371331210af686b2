import cv2

import cdva
from benchmarks.speed.time_common_footage import with_intro, write


def test_a_small_copys_coding_noise_is_not_taken_for_detail(tmp_path):
    pictures = with_intro(0)
    (videos := tmp_path / "videos").mkdir()
    write(videos / "original.mp4", pictures)
    write(videos / "copy.mp4", [cv2.resize(p, (240, 136), interpolation=cv2.INTER_AREA) for p in pictures])
    cdva.Batch(workers=1).encode([videos], tmp_path / "db")
    (group,) = cdva.find_duplicates(tmp_path / "db", workers=1).groups
    assert [path.name for path in group.members] == ["original.mp4.cdva", "copy.mp4.cdva"]
