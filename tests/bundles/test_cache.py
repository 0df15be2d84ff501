import pytest

from whyword import UnsupportedModel
from whyword.bundles.cache import cached


class Note:
    """A cached folder of one file, and a count of how often it was written."""

    def __init__(self, text="whole"):
        self.text = text
        self.writes = 0

    def write(self, folder):
        self.writes += 1
        (folder / "note").write_text(self.text)

    def check(self, folder):
        if (folder / "note").read_text() != "whole":
            raise UnsupportedModel("the note is cut")


def test_a_whole_folder_is_written_once(tmp_path):
    note = Note()

    for _ in range(2):
        cached(tmp_path / "entry", note.write, check=note.check)

    assert note.writes == 1


@pytest.mark.parametrize("damage", [lambda file: file.write_text("who"), lambda file: file.unlink()])
def test_a_damaged_folder_is_written_again(tmp_path, damage):
    note = Note()
    damage(cached(tmp_path / "entry", note.write) / "note")

    folder = cached(tmp_path / "entry", note.write, check=note.check)

    assert (folder / "note").read_text() == "whole"
    assert note.writes == 2


def test_a_folder_that_is_always_damaged_is_refused_after_one_more_try(tmp_path):
    note = Note("who")

    with pytest.raises(UnsupportedModel, match="cut"):
        cached(tmp_path / "entry", note.write, check=note.check)

    assert note.writes == 2
