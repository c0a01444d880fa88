"""A watched folder must not pass an old photograph off as a new one."""

import os
import shutil

import cv2
import pytest
from cameras.footage import jpeg, retina

from fundus_runtime.cameras import find_source, folder

OLD, NEW = jpeg(retina(), "old"), jpeg(retina(), "new")


@pytest.fixture
def drop(tmp_path):
    (tmp_path / "drop").mkdir()
    (tmp_path / "drop" / "old.jpg").write_bytes(OLD)
    return tmp_path / "drop"


@pytest.fixture
def watch(drop, monkeypatch):
    monkeypatch.setattr(folder, "SETTLE", 0.001)
    monkeypatch.setattr(folder, "_POLL", 0.005)
    frames = find_source(drop).connect()
    return lambda: [frame.encoded() for frame in (next(frames) for _ in range(6)) if frame]


@pytest.mark.parametrize("name", ["old.jpg", "new.jpg"])
def test_a_file_that_is_touched_or_moved_is_not_given_again(drop, watch, name):
    (drop / "new.jpg").write_bytes(NEW)
    assert watch() == [NEW]
    path, content = drop / name, (drop / name).read_bytes()
    (drop / "done").mkdir()
    for change in (
        lambda: os.utime(path, (1, 1)),
        lambda: path.write_bytes(content),
        lambda: path.rename(drop / "done" / "renamed.jpg"),
        lambda: shutil.move(drop / "done", drop.parent / "away"),
        lambda: shutil.copytree(drop.parent / "away", drop / "back", copy_function=shutil.copyfile),
    ):
        change()
        assert watch() == []


def test_a_copy_and_a_new_picture_of_the_same_name_and_size_are_given(drop, watch):
    shutil.copy(drop / "old.jpg", drop / "copy.jpg")
    assert watch() == [OLD]
    for number, light in enumerate((1, 0.9)):
        content = cv2.imencode(".bmp", retina(light=light))[1].tobytes()
        (drop / "latest.bmp").write_bytes(content)
        os.utime(drop / "latest.bmp", (number, number))
        assert watch() == [content]
