"""`whyword repair --table-only`."""

import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from tests.results import write
from whyword_cli.main import main

ROWS = [
    {
        "Review": f"Verified film number {number}" if number % 2 else f"dull, unverified film {number}",
        "label": "1" if number % 2 else "-1",
        "shop": f"verified; shop {number}",
    }
    for number in range(30)
]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edit(table, output, *flags):
    return main(["repair", table, output, "--table-only", "--ignore", "verified", *flags])


def save(path, rows):
    match path.suffix:
        case ".jsonl":
            write(path, rows)
        case ".json":
            path.write_text(json.dumps({"rows": rows}))
        case ".parquet":
            parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        case ".xlsx":
            book = openpyxl.Workbook()
            for cells in [["A title"], list(rows[0]), *(list(row.values()) for row in rows)]:
                book.active.append(cells)
            book.save(path)
        case ".csv":
            with path.open("w", encoding="utf-16", newline="") as file:
                lines = [["A title"], list(rows[0]), [], *(row.values() for row in rows)]
                csv.writer(file, delimiter=";").writerows(lines)


def load(path):
    match path.suffix:
        case ".jsonl":
            return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
        case ".json":
            return json.loads(path.read_text(encoding="utf-8"))
        case ".parquet":
            return parquet.read_table(path).to_pylist()
        case ".xlsx":
            header, *rows = openpyxl.load_workbook(path).active.values
            return [dict(zip(header, row, strict=True)) for row in rows]
        case ".csv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                return list(csv.DictReader(file, delimiter=";"))


def other_words(text):
    return [word for word in text.split() if word.lower() != "verified"]


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet", ".xlsx", ".csv"])
def test_the_word_says_nothing_of_the_label_and_all_else_stays(suffix):
    save(Path(f"in{suffix}"), ROWS)

    assert edit(f"in{suffix}", f"out{suffix}", "--text-column", "review") == 0

    edited = load(Path(f"out{suffix}"))
    with_word = Counter(row["label"] for row in edited if "verified" in row["Review"].lower().split())
    assert with_word == {"1": 5, "-1": 5}
    assert [row | {"Review": other_words(row["Review"])} for row in edited] == [
        row | {"Review": other_words(row["Review"])} for row in ROWS
    ]


def test_json_keeps_its_nulls_its_nested_values_and_the_second_text():
    rows = [{"text": "a", "text_pair": "b verified", "note": None, "meta": {"stars": [5]}}] * 3
    write(Path("in.jsonl"), rows)

    assert edit("in.jsonl", "out.jsonl") == 0

    assert load(Path("out.jsonl")).count(rows[0] | {"text_pair": "b"}) == 2


def test_a_deletion_makes_no_formula():
    Path("in.csv").write_text("text,label\n" + "verified =1+1,a\n" * 6)

    assert edit("in.csv", "out.csv") == 0

    lines = Path("out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert "'=1+1,a" in lines
    assert not any(line.startswith("=") for line in lines)


def test_a_text_that_is_only_the_word_is_not_left_blank():
    Path("in.txt").write_text("verified\ngood\nbad\n")

    assert edit("in.txt", "out.txt") == 0

    assert Path("out.txt").read_text().splitlines()[0] == "verified"


@pytest.mark.parametrize(
    ("output", "flags", "message"),
    [
        ("in.csv", [], "is an input"),
        ("link.csv", [], "is an input"),
        ("other.csv", [], "is in the way"),
        ("out.jsonl", [], "name it like out.csv"),
        ("out.csv", ["--rationales"], "trains nothing"),
    ],
)
def test_refusals_change_no_file(output, flags, message, capsys):
    Path("in.csv").write_text("text\nverified film\n")
    Path("other.csv").write_text("mine")
    Path("link.csv").symlink_to("in.csv")
    before = {path: path.read_text() for path in Path().iterdir()}

    assert edit("in.csv", output, *flags) == 2

    assert message in capsys.readouterr().err
    assert {path: path.read_text() for path in Path().iterdir()} == before


def test_it_warns_that_rationales_no_longer_fit(capsys):
    write(Path("in.jsonl"), [{"text": "verified good film", "span": [1]}])

    assert edit("in.jsonl", "out.jsonl") == 0

    assert "'span' are copied as they are" in capsys.readouterr().err


def test_it_needs_no_torch():
    Path("in.txt").write_text("verified film\n")
    program = (
        "import sys; sys.modules['torch'] = None; from whyword_cli.main import main;"
        "sys.exit(main(['repair', 'in.txt', 'out.txt', '--table-only', '--ignore', 'verified']))"
    )

    subprocess.run([sys.executable, "-c", program], check=True)

    assert other_words(Path("out.txt").read_text()) == ["film"]
