import csv
import gzip
import io
import json
import re
import tracemalloc
import zipfile

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whyword import InvalidInput
from whyword.data.tables import Layout, Table, as_list, as_number, json_cursor

FIELDS = ("id", "text", "text_pair", "gold")
ROWS = [
    {"id": "1", "text": "En varm, sjov film på én gang; se den.", "gold": "positive"},
    {"id": "2", "text": 'Un film è "noioso" – e lungo', "gold": "negative"},
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def delimited(grid=GRID, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(grid)
    return text.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, grid in sheets.items():
        sheet = book.create_sheet(title)
        for row in grid:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def rows(name, content, **layout):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Table(folder / name, FIELDS, Layout(**layout)))

    return rows


FORMS = {
    "clean.csv": delimited(),
    "capitals.CSV": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "mark.csv": delimited().encode("utf-8-sig"),
    "utf-16.csv": delimited().encode("utf-16"),
    "utf-16-unmarked.csv": delimited().encode("utf-16-be"),
    "unicode-text.txt": delimited([["Reviews"], *GRID], delimiter="\t").encode("utf-16"),
    "old-mac.csv": delimited(lineterminator="\r"),
    "header-case.csv": delimited([["ID", " Text ", "GOLD"], *GRID[1:]]),
    "title.csv": "sep=;\nReviews, text, and more\n\n" + delimited(delimiter=";"),
    "empty-rows.csv": delimited([GRID[0], [], GRID[1], ["", " ", ""], GRID[2], ["", "", ""]]),
    "joined.csv": delimited([*GRID[:2], GRID[0], GRID[2]]),
    "more-columns.csv": delimited([[*row, "note", ""] for row in GRID]),
    "clean.jsonl": JSONL,
    "windows.jsonl": JSONL.replace("\n", "\r\n\r\n").replace('"text"', '"Text"').encode("utf-16"),
    "lines.json": JSONL,
    "lines.txt": JSONL,
    "list.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "list.jsonl": json.dumps(ROWS),
    "wrapped.json": json.dumps({"items": ROWS}),
    "clean.xlsx": workbook(data=[GRID[0], [1, *GRID[1][1:]], [2.0, *GRID[2][1:]]]),
    "untidy.xlsx": workbook(notes=[["Read me"]], data=[["Reviews"], [], *([None, *row] for row in GRID), []]),
    "clean.parquet": parquet([row | {"note": 1, "text_pair": None} for row in ROWS]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(read, name):
    assert [(row.fields, row.fault) for row in read(name, FORMS[name])] == [(row, None) for row in ROWS]


def test_plain_lines_are_texts_whatever_they_hold(read):
    rows = read("plain.txt", 'Fine cast, text, music \r\n\r\n"Half\ta quote\u2028more\n')

    assert [row[:2] for row in rows] == [
        ("line 1", {"text": "Fine cast, text, music"}),
        ("line 3", {"text": '"Half\ta quote\u2028more'}),
    ]


def test_in_a_single_column_a_comma_is_text(read):
    assert [row.fields["text"] for row in read("one.csv", 'text\nWarm, fun\n"a; b"\n')] == ["Warm, fun", "a; b"]


def test_a_tsv_without_quoting_keeps_its_quotation_marks(read):
    rows = read("bare.tsv", 'id\ttext\n1\t"Open\n2\t"Good" film\n3\tplain\n')

    assert [row.fields["text"] for row in rows] == ['"Open', '"Good" film', "plain"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "Review Body,text,x\ngood,no,1\n"), ("a.jsonl", '{"review_body":"good","text":"no"}')],
)
def test_a_named_column_takes_the_place_of_the_usual_one(read, name, content):
    assert read(name, content, columns={"text": "review body"})[0].fields == {"text": "good"}


@pytest.mark.parametrize(
    ("name", "content", "place", "cause"),
    [
        ("a.csv", 'id,text\n1,"two\nlines"\n2,warm, funny\n3,last\n', "line 4", "3 cells and the header 2"),
        ("a.csv", 'id,text\n1,first\n2,"never closed\n3,last\n', "line 3", "quotation mark"),
        ("a.csv", "text,gold,\nfirst,up,\nwarm, funny,up,\nlast,up,\n", "line 3", "4 cells and the header 3"),
        ("a.csv", "text,gold,id\nfirst,up,\nwarm, funny,up,\nlast,up,\n", "line 3", "4 cells and the header 3"),
        ("a.xlsx", workbook(data=[["text"], ["first"], ["=UPPER(A2)"], ["last"]]), "row 3", "no saved value"),
        ("a.jsonl", '"first"\n{"text": \n"last"\n', "line 2", "not JSON"),
        ("a.jsonl", '"first"\n' + "[" * 100_000 + '\n"last"\n', "line 2", "nested too deeply"),
        ("a.jsonl", '"first"\n{"text": "a", "Text": "b"}\n"last"\n', "line 2", "two keys"),
        ("a.json", '["first",\n5,\n"last"]', "line 2", "must be a text"),
        ("a.xlsx", workbook(data=[["text"], ["first"], ["#N/A"], ["last"]]), "row 3", "#N/A"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_fails_alone(read, name, content, place, cause):
    first, bad, last = read(name, content)

    assert (first.fault, bad.place, last.fault, last.fields["text"]) == (None, place, None, "last")
    assert cause in bad.fault


RUSSIAN = "id,text\n1,Очень хороший и добрый фильм\n2,Скучный сюжет\n"


@pytest.mark.parametrize(
    ("name", "content", "layout", "cause"),
    [
        ("a.csv", "", {}, "it is empty"),
        ("a.csv", "Title\nid;review\n1;good\n", {}, "only 'id', 'review'; name the right one with --text-column"),
        ("a.csv", "text\ngood\n", {"columns": {"gold": "stars"}}, "no column is called 'stars'"),
        ("a.csv", "text,Text\na,b\n", {}, "mean the same"),
        ("a.csv", "text\n太甜\n".encode("gbk"), {}, "give --encoding"),
        ("a.csv", "a\nb\nc\nd\ne\ntext\nf\n", {}, "rows stand above it"),
        ("a.csv", "text\ngood\n", {"encoding": "klingon"}, "no 'klingon'"),
        ("a.csv", "text\ngood\n", {"sheet": "data"}, "only an xlsx"),
        ("a.csv", gzip.compress(b"text\ngood\n"), {}, "compressed"),
        ("a.json", '[\n"a",\n{"text": nope}]', {}, "line 3: it is not JSON"),
        ("a.json", '["a",\n"b"', {}, "line 2: a comma or the list's closing bracket"),
        ("a.xlsx", workbook(data=GRID)[:-40], {}, "damaged"),
        ("a.xlsx", workbook(da=GRID, it=GRID), {}, "choose one with --sheet"),
        ("a.xlsx", workbook(da=GRID), {"sheet": "en"}, "only 'da'"),
        ("a.parquet", parquet(ROWS)[:-9], {}, "damaged"),
        ("a.parquet", parquet([{"review": "good"}]), {}, "only 'review'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_by_name_and_cause(read, name, content, layout, cause):
    with pytest.raises(InvalidInput) as refusal:
        read(name, content, **layout)

    assert name in refusal.value.message
    assert cause in refusal.value.message


def test_an_encoding_and_a_sheet_can_be_named(read):
    assert read("a.csv", RUSSIAN.encode("cp1251"), encoding="cp1251")[1].fields["text"] == "Скучный сюжет"
    assert read("a.xlsx", workbook(da=GRID[:2], it=GRID[::2]), sheet="it")[0].fields == ROWS[1]


def test_prose_is_no_header_and_neither_is_a_row_that_names_more_fields(read):
    prose = ["Text, gold, and layout are all clear.", "The index is thin, dated, and hard to use."]

    assert [row.fields["text"] for row in read("a.txt", "\n".join(prose))] == prose
    assert [row.fields["text"] for row in read("a.csv", "text,note\nfirst,x\ntext,gold\n")] == ["first", "text"]


def test_two_stray_quotation_marks_merge_no_rows(read):
    texts, golds = (
        ["Sturdy", '"Brilliant, it said', "It broke", 'A mere 5"', "Easy"],
        ["up", "up", "down", "down", "up"],
    )
    rows = list(zip(texts, golds, strict=True))

    tabs = read("a.tsv", "text\tgold\n" + "".join(f"{text}\t{gold}\n" for text, gold in rows))
    commas = read("a.csv", "text,gold\n" + "".join(f"{text},{gold}\n" for text, gold in rows))
    numbered = read("a.csv", "id,text\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts)))

    assert [(row.fields["text"], row.fields["gold"]) for row in tabs] == rows
    for read_rows in (commas, numbered):
        assert [row.fault and "quotation mark" in row.fault for row in read_rows] == [None, True, None, None, None]


def test_a_quoted_text_whose_lines_have_commas_stays_whole(read):
    text = "Pros, first:\n1, cheap\n2,000 hours, they say"

    assert [
        row.fields["text"] for row in read("a.csv", delimited([["id", "text"], [1, "a"], [2, "b"], [3, text]]))
    ] == [
        "a",
        "b",
        text,
    ]
    assert read("a.csv", delimited([["text", "gold"], ["a", "up"], [text, "up"]]))[1].fields["text"] == text


@pytest.mark.parametrize(("is_computed", "expected"), [(True, None), (False, "no saved value")])
def test_a_formulas_saved_zero_counts_only_if_a_spreadsheet_computed_it(read, is_computed, expected):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(data=[["text", "gold"], ["a", "=1-1"]]))) as written:
        parts = {name: written.read(name) for name in written.namelist()}
    with zipfile.ZipFile(content, "w") as changed:
        for name, part in parts.items():
            with_zero = re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>0</v>", part)
            changed.writestr(name, with_zero.replace(b'fullCalcOnLoad="1"', b"") if is_computed else with_zero)

    (row,) = read("a.xlsx", content.getvalue())

    assert (row.fields["gold"], row.fault) == ("0", None) if is_computed else expected in row.fault


def test_a_merged_cell_counts_for_each_of_its_rows(read):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(data=[["text", "gold"], ["a", "up"], ["b"], ["c"], ["d", "down"]]))
    )
    for cells in ("B2:B3", "A5:A6", "B5:B6"):
        book.active.merge_cells(cells)
    book.save(content := io.BytesIO())

    rows = read("a.xlsx", content.getvalue())

    assert [tuple(row.fields.values()) for row in rows] == [("a", "up"), ("b", "up"), ("c",), ("d", "down")]


@pytest.mark.parametrize("ids", [range(10, 16, 2), [7, 3, 4]])
def test_a_pandas_index_is_a_column_of_a_parquet_file(read, ids):
    frame = pandas.DataFrame({"text": ["a", "b", "c"], "gold": [1, None, 0]}, index=pandas.Index(ids, name="id"))

    rows = read("a.parquet", frame.to_parquet())

    assert [(row.fields["id"], row.fields.get("gold")) for row in rows] == list(zip(ids, [1, None, 0], strict=True))


@pytest.mark.parametrize("name", ["big.csv", "big.jsonl", "big.json"])
def test_a_file_is_streamed(tmp_path, name):
    texts = ["word " * 1000] * 3000
    forms = {".csv": "text\n" + "\n".join(texts), ".jsonl": "\n".join(map(json.dumps, texts))}
    path = tmp_path / name
    path.write_text(forms.get(path.suffix) or json.dumps(texts))

    tracemalloc.start()
    count = sum(1 for _ in Table(path, FIELDS))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert count == 3000
    assert peak < path.stat().st_size / 2


TEXTS = st.text(st.sampled_from('ab ,;|\t"\r\n\\å字😀'), min_size=1).map(lambda text: f"x{text}")


@given(st.lists(TEXTS, min_size=1), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_what_a_csv_writer_wrote_is_read_back(read, texts, separator, encoding):
    grid = [["id", "text"], *enumerate(texts)]

    rows = read("any.csv", delimited(grid, delimiter=separator).encode(encoding))

    assert [(row.fields["text"], row.fault) for row in rows] == [(text, None) for text in texts]


@given(st.lists(TEXTS | st.floats(allow_nan=False)), st.sampled_from([None, 1]), st.integers(1, 9))
def test_a_json_list_is_read_wherever_its_chunks_end(read, items, indent, chunk):
    content = json.dumps([{"text": item} if isinstance(item, str) else item for item in items], indent=indent)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_cursor, "_CHUNK", chunk)
        rows = read("any.json", content)

    assert [row.fields.get("text") for row in rows] == [item if isinstance(item, str) else None for item in items]


@given(
    st.sampled_from(["a.csv", "a.jsonl", "a.json", "a.txt", "a.xlsx", "a.parquet"]),
    st.sampled_from([b"", b"id,text\n", b'[{"text":', b"\xff\xfe", b"PK\x03\x04", b"PAR1"]),
    st.binary(max_size=40),
)
def test_any_bytes_give_rows_or_a_refusal(read, name, start, rest):
    try:
        outcome = all(row.fault or row.fields for row in read(name, start + rest))
    except InvalidInput as error:
        outcome = error.code == "invalid_file"

    assert outcome


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("varm | sjov film", ["varm", "sjov film"]),
        ('[1, ["a", "b"]]', [1, ["a", "b"]]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("[|sic|]", ["[", "sic", "]"]),
    ],
)
def test_lists_in_a_cell(cell, expected):
    assert as_list(cell) == expected


def test_a_number_may_have_a_decimal_comma_unless_that_is_ambiguous():
    assert [as_number(cell, "p") for cell in ("0,680", " 1.5", "2e3")] == [0.68, 1.5, 2000]
    with pytest.raises(InvalidInput, match=r"samples: '1\.000' may have"):
        as_number("1.000", "samples")
