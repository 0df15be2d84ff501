import json

import pyarrow
import pyarrow.parquet
import pytest

from whyword import InvalidInput
from whyword.data.examples import Example, read_examples
from whyword.data.tables import Layout
from whyword_cli.main import main

TREES = "(4 (2 A) (3 (3 warm) (2 film)))\n(2 (2 It) (2 runs))\n(0 (1 Dull) (2 -LRB-))\n"


@pytest.fixture
def read(tmp_path):
    def examples(name, content, **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_examples(tmp_path / name, **options)

    return examples


def test_trees_give_their_polar_sentences_and_then_drawn_phrases(read):
    sentences = [Example("A warm film", "positive"), Example("Dull (", "negative")]

    assert read("train.txt", TREES) == sentences
    # The order is pinned: the shipped adapters record a hash of their examples.
    assert [example.text for example in read("train.txt", TREES, phrases=2, seed=0)[2:]] == ["warm", "warm film"]
    assert len(read("train.txt", TREES, phrases=99)) == 5


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "Text;Text pair;Label\ngood;yes; 1\nbad;;0\n", {}),
        ("a.jsonl", '{"text":"good","text_pair":"yes","gold":1.0,"x":1}\n{"text":"bad","gold":0}', {}),
        ("a.csv", "a,b,c\ngood,yes,1\nbad,,0", {"layout": Layout({"text": "a", "text_pair": "b", "label": "c"})}),
    ],
)
def test_a_table_gives_texts_pairs_and_labels(read, name, content, options):
    assert read(name, content, **options) == [Example("good", "1", "yes"), Example("bad", "0")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,label\none,plot|cast\ntwo,plot\nthree,\n"),
        ("a.csv", 'text,label\none,"[""plot"", ""cast""]"\ntwo,[\'plot\']\nthree,[]\n'),
        ("a.json", '[{"text":"1","label":["plot","cast"]},{"text":"2","label":"plot"},{"text":"3","label":[]}]'),
    ],
)
def test_a_list_makes_the_data_multi_label(read, name, content):
    assert [example.label for example in read(name, content)] == [("plot", "cast"), ("plot",), ()]


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.txt", TREES, {"phrases": -1}, "0 or more"),
        ("a.csv", "text,label\ngood,a\n", {"phrases": 5}, "only sentiment trees"),
        ("a.txt", TREES + "\n(3 (2 open)\n", {}, "a.txt, line 5: a bracket"),
        ("a.txt", "only texts\n", {}, "no row has a label"),
        ("a.csv", "text,label\n", {}, "no rows"),
        ("a.csv", "text,label\ngood,a\nbad,\n", {}, "line 3: label: it is missing"),
        ("a.csv", "text,label\ngood,a\n,b\n", {}, "line 3: text"),
        ("a.csv", "text,label\nwarm, fun,a\n", {}, "line 2: it has 3 cells"),
        ("a.csv", "text,label\ngood,pos\nfine,Pos\n", {}, "line 3: label: 'Pos' is spelled 'pos' above"),
        ("a.jsonl", '{"text": "good", "label": NaN}', {}, "line 1: label: 'nan' is no label"),
    ],
)
def test_bad_data_is_refused_by_line_and_cause(read, name, content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(name, content, **options)


def test_train_takes_the_column_flags(tmp_path, capsys):
    data = tmp_path / "a.csv"
    data.write_text("review,stars\ngood,5\nbad,\n")

    status = main(["train", str(data), str(tmp_path / "out"), "--text-column", "review", "--label-column", "stars"])

    assert status == 2
    assert "line 3: label: it is missing" in capsys.readouterr().err


def labelled(*cells):
    return "text,label\n" + "".join(f'text {place},"{cell}"\n' for place, cell in enumerate(cells))


@pytest.mark.parametrize("spelling", ["[{}, {}, {}]", "[{} {} {}]", "{},{},{}", "[{}. {}. {}.]", "{}|{}|{}"])
def test_flags_are_the_numbers_of_the_classes_that_they_flag(read, spelling):
    cells = [spelling.format(*flags) for flags in ("101", "010", "000")]

    assert [example.label for example in read("a.csv", labelled(*cells))] == [("0", "2"), ("1",), ()]


@pytest.mark.parametrize("joiner", ["#", ";", ", ", "/", " "])
def test_labels_that_share_a_cell_are_told_by_the_other_rows(read, joiner):
    examples = read("a.csv", labelled(f"warm{joiner}funny", "warm", "funny"))

    assert [example.label for example in examples] == [("warm", "funny"), ("warm",), ("funny",)]


@pytest.mark.parametrize("labels", [["Sci/Tech", "World"], ["very good", "good", "bad"], ["-1", "0", "1"]])
def test_a_label_may_hold_a_mark_or_be_negative(read, labels):
    assert [example.label for example in read("a.csv", labelled(*labels))] == labels


@pytest.mark.parametrize(
    ("labels", "cause"), [(["warm#slow", "warm"], "may be one label or several"), ([0, 1, 2, -1], "--gold-map -1=")]
)
def test_labels_that_can_be_read_in_two_ways_are_refused(read, labels, cause):
    with pytest.raises(InvalidInput, match=cause):
        read("a.csv", labelled(*labels))


def test_a_gold_map_renames_labels_and_leaves_rows_out(read):
    examples = read("a.csv", labelled(0, "1.0", -1), layout=Layout(gold_map={"0": "down", "1": "up", "-1": ""}))

    assert [example.label for example in examples] == ["down", "up"]


def test_the_class_names_of_a_parquet_file_are_used_and_its_minus_one_is_no_label(tmp_path):
    features = {"label": {"names": ["down", "up"], "_type": "ClassLabel"}}
    table = pyarrow.table({"text": ["a", "b", "c"], "label": [1, -1, 0]})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")

    assert read_examples(tmp_path / "a.parquet") == [Example("a", "up"), Example("c", "down")]
