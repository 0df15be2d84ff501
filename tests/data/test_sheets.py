"""A sheet that whyword writes holds any text exactly, or says which row it cannot."""

import csv
import re
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.expanding import raw_workbook, row_of, shared
from whyword.data.tables import Table
from whyword.data.tables.writing import unguarded, write_csv, write_xlsx
from whyword.errors import TooLarge

FORMULAS = ["=1+1", "+1+1", "@SUM(1)", "\0=1+1", "'=1+1"]
TEXTS = [
    *("a\uffffb\ufffe", "a\0b\x01\x0b\x1f\x7f\x85", "a\rb", "a\nb", "\ta ", "#N/A", "007", *FORMULAS),
    *("_x0041_", "_x005F_x0041_", "_x0041_x0042_", "_x0041\x01", "_x41_", "x005F_"),
    *("a" + "\x01" * 32_766, "a" + "😀" * 16_383),
]
ANY_TEXT = st.lists(st.sampled_from(["_x0041", "_", "x005F", *"'\"=-;, \t\r\n\0\uffff"]) | st.characters(codec="utf-8"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sheets")


def by_the_standard(path):
    """A workbook's texts, decoded as ECMA-376 says of ST_Xstring."""
    with zipfile.ZipFile(path) as archive:
        sheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))
    assert not sheet.findall(".//{*}f")
    texts = [text.text for text in sheet.findall(".//{*}t")]
    return [re.sub("_x([0-9A-Fa-f]{4})_", lambda escape: chr(int(escape[1], 16)), text) for text in texts]


@given(st.lists(ANY_TEXT.map(lambda parts: "".join(parts) + "."), min_size=1, max_size=4))
@example(TEXTS)
def test_a_workbook_and_a_csv_give_back_any_text(folder, texts):
    write_xlsx(folder / "any.xlsx", ["text"], [[text] for text in texts])
    write_csv(folder / "any.csv", ["text"], [[text] for text in texts])

    assert by_the_standard(folder / "any.xlsx")[1:] == texts
    assert [row.fields["text"] for row in Table(folder / "any.xlsx", ["text"])] == texts
    with (folder / "any.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [unguarded(row["text"]) for row in csv.DictReader(file)] == texts


def test_an_escape_survives_being_saved_as_a_shared_string(tmp_path):
    path = raw_workbook(tmp_path / "in.xlsx", [row_of(0), row_of(1)], shared("text", "_x005F_x0041_ x005F_ _x000D_."))

    assert [row.fields["text"] for row in Table(path, ["text"])] == ["_x0041_ x005F_ \r."]


@pytest.mark.parametrize("text", ["a" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_the_row_of_a_text_that_no_cell_holds_is_named(tmp_path, text):
    rows = [["1", "short"], ["2", text]]

    with pytest.raises(TooLarge, match=r"row 3 cannot go on a sheet: its text, .* 32,767 characters"):
        write_xlsx(tmp_path / "out.xlsx", ["id", "text"], rows)

    assert not (tmp_path / "out.xlsx").exists()
    assert write_csv(tmp_path / "out.csv", ["id", "text"], rows) == [3]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_shows_each_text_and_computes_none(tmp_path):
    write_xlsx(tmp_path / "book.xlsx", ["text"], [[text] for text in TEXTS])
    write_csv(tmp_path / "table.csv", ["text"], [[text] for text in FORMULAS])
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    to_csv = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", "shown"]

    subprocess.run([*office, *to_csv, "book.xlsx", "table.csv"], cwd=tmp_path, check=True, capture_output=True)

    def shown(name):
        with (tmp_path / "shown" / name).open(encoding="utf-8", newline="") as file:
            return [row[0] for row in csv.reader(file)][1:]

    assert shown("book.csv") == TEXTS
    assert shown("table.csv") == ["'" + text.replace("\0", "") for text in FORMULAS]
