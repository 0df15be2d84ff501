"""A row past a limit fails alone, and a file that expands past one is refused."""

import csv
import io
import json
import resource
import tracemalloc
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.batches import running
from tests.expanding import raw_workbook, row_of, shared
from whyword.data.tables import Table, delimited, json_cursor, parquet
from whyword.data.tables.columns import Columns, Layout
from whyword.data.tables.limits import LONGEST_ROW, ROW_TOO_LONG, within_limits
from whyword.errors import InvalidInput, TooLarge
from whyword.schema import MOST_CHARACTERS, Failure
from whyword.workflows.batches import BatchItems
from whyword_cli.main import main

MEGABYTE = "a" * 1_000_000
PHRASE = 'good \\ [é] {"so"}, ' + "film " * 200


def text_of(length):
    return (PHRASE * (length // len(PHRASE) + 1))[:length]


def as_csv(rows, **options):
    content = io.StringIO()
    csv.writer(content, **options).writerows([["id", "text"], *rows])
    return content.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_texts(path, texts):
    """In the form that the file's name says."""
    records = [{"id": number, "text": text} for number, text in enumerate(texts)]
    marked = [{"id": 1, "result": [{"value": {"start": 0, "end": 4}}]}]
    match path.name:
        case "rows.csv":
            content = as_csv(enumerate(texts))
        case "paragraphs.csv":
            content = as_csv(enumerate(text.replace(" good", "\r\ngood") for text in texts))
        case "unquoted.tsv":
            content = "text\tid\n" + "".join(f'"So" {text}\t{number}\n' for number, text in enumerate(texts))
        case "rows.txt":
            content = "\n".join(texts)
        case "rows.jsonl" | "lines.json":
            content = as_lines(records)
        case "list.json":
            content = json.dumps(records)
        case "wrapped.json":
            content = json.dumps({"version": 1, "items": records}, indent=1)
        case "label-studio.json":
            content = json.dumps([{"data": record, "annotations": marked} for record in records])
        case "copa.jsonl":
            content = as_lines({"premise": t, "question": "cause", "choice1": "a", "choice2": "b"} for t in texts)
        case "codah.tsv":
            content = "".join(f"o\t{text}\ta\tb\tc\td\t0\n" for text in texts)
        case "eraser.jsonl":
            path.with_name("docs").mkdir()
            for number, text in enumerate(texts):
                (path.with_name("docs") / str(number)).write_text(text, encoding="utf-8")
            content = as_lines({"annotation_id": number, "evidences": []} for number in range(len(texts)))
        case "listed-eraser.jsonl":
            documents = ({"docid": number, "document": text} for number, text in enumerate(texts))
            path.with_name("docs.jsonl").write_text(as_lines(documents))
            content = as_lines({"annotation_id": number, "evidences": []} for number in range(len(texts)))
        case "doccano.zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("all.jsonl", as_lines(record | {"label": [[0, 4, "x"]]} for record in records))
            return path
        case "rows.xlsx":
            return raw_workbook(path, map(row_of, range(len(texts) + 1)), shared("text", *texts))
        case _:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
            return path
    path.write_text(content, encoding="utf-8", newline="")
    return path


def codes(path):
    return [item.request.error.code if isinstance(item.request, Failure) else None for item in BatchItems(path)]


TEXT_FILES = ["rows.csv", "paragraphs.csv", "unquoted.tsv", "rows.txt", "rows.jsonl", "list.json", "wrapped.json"]
EXPORTS = ["label-studio.json", "doccano.zip", "eraser.jsonl", "listed-eraser.jsonl", "copa.jsonl", "codah.tsv"]


@pytest.mark.parametrize("name", [*TEXT_FILES, *EXPORTS, "rows.xlsx", "rows.parquet"])
def test_a_text_past_the_limit_fails_its_own_row(tmp_path, name):
    path = write_texts(tmp_path / name, ["good film", text_of(MOST_CHARACTERS + 1), "dull film"])

    assert codes(path) == [None, "too_large", None]


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "list.json", "rows.xlsx", "rows.parquet"])
def test_a_text_at_the_limit_is_read_whole(tmp_path, name):
    text = "😀" * MOST_CHARACTERS

    assert [item.request.text for item in BatchItems(write_texts(tmp_path / name, [text]))] == [text]


@pytest.mark.parametrize("field", ["text_pair", "id", "span", "words"])
def test_so_does_any_other_value_past_the_limit(tmp_path, field):
    value = {"words": ["a" * 1000] * 1001, "span": [0] * (MOST_CHARACTERS + 1)}.get(field, MEGABYTE + "a")
    (path := tmp_path / "in.jsonl").write_text(as_lines([{"text": "a", "language": "da", field: value}]))

    (item,) = BatchItems(path)

    assert (item.request.error.code, item.tags["language"]) == ("too_large", "da")
    assert item.request.error.message.startswith(f"{field}: ")


@pytest.mark.parametrize("name", [*TEXT_FILES, "lines.json"])
def test_a_row_that_is_too_long_to_parse_is_passed_over(tmp_path, name):
    path = write_texts(tmp_path / name, [text_of(LONGEST_ROW + 2_000_000), "dull film", "good film"])

    long, *others = Table(path, ["id", "text"])

    assert (long.fields, long.fault) == ({}, ROW_TOO_LONG)
    assert [(row.fields["text"][-9:], row.fault) for row in others] == [("dull film", None), ("good film", None)]


@pytest.mark.parametrize("name", ["rows.csv", "rows.txt", "rows.jsonl", "list.json"])
def test_such_a_row_is_never_held_whole(tmp_path, name):
    path = write_texts(tmp_path / name, ["good film", MEGABYTE * 100])

    tracemalloc.start()
    faults = [row.fault for row in Table(path, ["id", "text"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    path.unlink()

    assert faults == [None, ROW_TOO_LONG]
    assert peak < 80_000_000


AWKWARD = st.text(st.sampled_from('ab ,"\r\n\\[]{}'), max_size=60).map(lambda text: f"x{text}x")


@given(st.lists(AWKWARD, min_size=1, max_size=5), st.integers(1, 9))
def test_the_end_of_a_long_row_is_found_whatever_it_holds(texts, chunk):
    texts = [text.replace("a", "a" * 150) for text in texts]
    columns = Columns(["id", "text"], Layout())
    grid = delimited.find_dialect(io.StringIO("id,text\n"), columns)

    with pytest.MonkeyPatch.context() as patch:
        for module in delimited, json_cursor:
            patch.setattr(module, "LONGEST_ROW", 200)
        patch.setattr(json_cursor, "_CHUNK", chunk)
        content = as_csv((f"id{number}", text) for number, text in enumerate(texts))
        _, *in_csv = delimited.split(io.StringIO(content, newline=""), grid)
        cursor = json_cursor.Cursor(io.StringIO(json.dumps([{"text": [text]} for text in texts])), {})
        in_json = [cursor.value()[0] for _ in cursor.members("[", "]")]

    for text, line, value in zip(texts, in_csv, in_json, strict=True):
        assert line.fault == ROW_TOO_LONG if len(text) > 200 else line.fault or line.cells[1] == text
        assert value == {"text": [text]} or (value is None and len(text) > 100)


def test_a_stray_quotation_mark_in_a_large_file_still_spoils_one_line(tmp_path):
    filler = "".join(f"{number},{'word ' * 2000}\n" for number in range(2, 2000))
    (path := tmp_path / "in.csv").write_text(f'id,text\n1,"stray\n{filler}')

    stray, *others = Table(path, ["id", "text"])

    assert "quotation mark" in stray.fault
    assert [(row.place, row.fault) for row in others] == [(f"line {number}", None) for number in range(3, 2001)]


def test_few_long_texts_are_held_to_check_what_their_marks_count(tmp_path, monkeypatch):
    (path := tmp_path / "in.jsonl").write_text(as_lines([{"text": MEGABYTE, "span": [0]}] * 10))
    held = []
    monkeypatch.setattr("whyword.workflows.batches.items.likelier_unit", lambda rows, default: held.extend(rows))

    BatchItems(path).check_before_first_run()

    assert len(held) == 2


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_batch_with_such_a_row_resumes_and_writes_its_table(tmp_path, checkpoints, output):
    rows = write_texts(tmp_path / "rows.csv", ["good film", text_of(MOST_CHARACTERS + 1), "dull film"])
    results, flags = tmp_path / "out.jsonl", ["--method", "lrp", "--model", str(checkpoints())]
    main(["batch", str(rows), str(results), *flags])
    results.write_bytes(b"".join(results.read_bytes().splitlines(keepends=True)[:2]))

    assert main(["batch", str(rows), str(tmp_path / output), *flags]) == 1

    table = Table(tmp_path / output, ["id", "text", "error_code"])
    assert [row.fields for row in table] == [
        {"id": "0", "text": "good film"},
        {"id": "1", "error_code": "too_large"},
        {"id": "2", "text": "dull film"},
    ]


def repeated(text, times):
    return pyarrow.DictionaryArray.from_arrays(np.zeros(times, "int32"), [text])


def one_list(values):
    return pyarrow.ListArray.from_arrays([0, len(values)], values)


def write_parquet(path, columns, **options):
    options = {"compression": "zstd", "store_schema": False, "write_statistics": False} | options
    pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)


def write_zip(path, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("all.jsonl", content)


TWO_ROWS = [row_of(0), row_of(1)]
NUMBERED_ROWS = [f'<row r="{number}"><c r="B{number}"><v>1</v></c></row>' for number in range(3, 200)]
EXPANDING = {
    "long-string.xlsx": lambda path: raw_workbook(path, TWO_ROWS, shared("text", MEGABYTE * 80)),
    "many-strings.xlsx": lambda path: raw_workbook(path, TWO_ROWS, [*shared("text", "a"), "<si/>" * 2_000_000]),
    "many-rows.xlsx": lambda path: raw_workbook(path, [row_of(0), row_of(1) * 500_000], shared("text", "a")),
    "shared-string.xlsx": lambda path: raw_workbook(path, [row_of(0), row_of(1) * 10_000], shared("text", MEGABYTE)),
    "merged-string.xlsx": lambda path: raw_workbook(
        path,
        [row_of(0, 2), row_of(1), *NUMBERED_ROWS],
        shared("text", MEGABYTE, "id"),
        after_rows='<mergeCells><mergeCell ref="A2:A200"/></mergeCells>',
    ),
    "dictionary.parquet": lambda path: write_parquet(path, {"text": repeated(MEGABYTE, 10_000)}),
    "categories.parquet": lambda path: write_parquet(path, {"text": repeated(MEGABYTE, 10_000)}, store_schema=True),
    "many-rows.parquet": lambda path: write_parquet(path, {"text": repeated("a", 5_000_000)}),
    "long-list.parquet": lambda path: write_parquet(path, {"text": ["a"], "span": one_list(np.zeros(5_000_000, "i1"))}),
    "list-of-texts.parquet": lambda path: write_parquet(
        path, {"text": ["a"], "words": one_list(repeated(MEGABYTE, 10_000))}
    ),
    "page.parquet": lambda path: write_parquet(path, {"text": [MEGABYTE * 80]}, use_dictionary=False),
    "prefixes.parquet": lambda path: write_parquet(
        path, {"text": [MEGABYTE] * 80}, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"}
    ),
    "long-line.zip": lambda path: write_zip(path, MEGABYTE * 80),
    "many-lines.zip": lambda path: write_zip(path, "{}\n" * 2_000_000),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_file_that_expands_too_far_is_refused(tmp_path, name):
    EXPANDING[name](tmp_path / name)

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1_000_000_000, 1_000_000_000))

    with running(tmp_path / name, tmp_path / "out.jsonl", "--model", "unopened", preexec_fn=cap_memory) as batch:
        _, complaint = batch.communicate(timeout=60)

    assert batch.returncode == 2
    assert f"{name}: it expands to more than" in complaint
    assert complaint.endswith("[too_large]\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"prolog": '<!DOCTYPE sst [<!ENTITY a "b">]>'}, "entities"), ({"compression": zipfile.ZIP_BZIP2}, "deflate")],
)
def test_a_workbook_whose_size_cannot_be_told_is_refused(tmp_path, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        BatchItems(raw_workbook(tmp_path / "in.xlsx", TWO_ROWS, shared("text", "a"), **options))


def test_what_is_not_read_earns_no_room_to_expand(tmp_path):
    noise = np.random.default_rng(0).bytes(1_000_000)
    with zipfile.ZipFile(EXPANDING["many-strings.xlsx"](tmp_path / "in.xlsx"), "a") as archive:
        archive.writestr("xl/media/picture.png", noise)
    write_parquet(tmp_path / "in.parquet", {"text": repeated(MEGABYTE, 100), "picture": [noise] + [b""] * 99})

    for name in "in.xlsx", "in.parquet":
        with pytest.raises(TooLarge, match="it expands"):
            Table(tmp_path / name, ["text"])


def test_shared_strings_have_a_limit_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("whyword.data.tables.xlsx._MOST_SHARED_BYTES", 1000)

    with pytest.raises(TooLarge, match="its texts expand"):
        BatchItems(raw_workbook(tmp_path / "in.xlsx", TWO_ROWS, shared("text", "a" * 1000)))


def test_far_away_cells_cost_nothing(tmp_path):
    far = '<row r="2000000000"><c r="A2000000000" t="s"><v>1</v></c><c r="XFD2000000000"><v>1</v></c></row>'

    rows = Table(raw_workbook(tmp_path / "in.xlsx", [*TWO_ROWS, far], shared("text", "a")), ["text"])

    assert [row[:2] for row in rows] == [("row 2", {"text": "a"}), ("row 2000000000", {"text": "a"})]


def test_a_large_file_of_real_texts_is_read_though_each_stands_twenty_times(tmp_path):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["a", "warm", "funny", "film", "dull", "plot"], 4000)) for _ in range(200)]
    texts = [f"{random.bytes(4000).hex()} {text}" for text in texts]
    raw_workbook(tmp_path / "in.xlsx", [row_of(0), *(row_of(n + 1) * 20 for n in range(200))], shared("text", *texts))
    indices = np.arange(200).repeat(20)
    write_parquet(tmp_path / "in.parquet", {"text": pyarrow.DictionaryArray.from_arrays(indices, texts)})

    for name in "in.xlsx", "in.parquet":
        assert sum(len(row.fields["text"]) for row in Table(tmp_path / name, ["text"])) == 20 * len("".join(texts))
    assert 20 * len("".join(texts)) > 100_000_000


def test_parquet_is_read_in_fewer_rows_at_a_time_where_a_long_text_may_repeat(tmp_path):
    columns = Columns(["text"], Layout())
    write_parquet(tmp_path / "short.parquet", {"text": [f"text {number}" for number in range(50_000)]})
    write_parquet(tmp_path / "long.parquet", {"text": ["a", MEGABYTE]})

    assert [parquet.measure(tmp_path / f"{name}.parquet", columns) for name in ("short", "long")] == [1024, 64]


@pytest.mark.parametrize("name", ["rows.csv", "rows.json", "rows.jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("repeats", [10_000, 150_000])
def test_a_later_pass_skips_a_long_row_and_reads_the_same_rows(tmp_path, name, encoding, repeats):
    texts = ["før", ('Søde "ord", ' * 10 + "\n") * repeats, "efter", "på\nto linjer"]
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    with (tmp_path / name).open("w", encoding=encoding, newline="") as file:
        if name.endswith(".csv"):
            csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
        elif name.endswith(".json"):
            json.dump(rows, file, indent=1, ensure_ascii=False)
        else:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    table = Table(tmp_path / name, ["id", "text"], Layout(), keys=("text",))

    first, second = (list(map(within_limits, table)) for _ in range(2))

    assert [row.fields.get("text") for row in first] == ["før", None, "efter", "på\nto linjer"]
    assert second == first
