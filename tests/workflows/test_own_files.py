"""Rationales and right answers as people's own tables have them, through `whyword batch`."""

import contextlib
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests.batches import lines
from tests.data.test_tables import delimited
from tests.results import write
from whyword.data.tables import Layout
from whyword.text.counting import CountedText, runs_of
from whyword.workflows.batches import BatchItems
from whyword_cli.main import main

TEXT = "👩‍👩‍👧 Well, honestly, the lid is flimsy."


@pytest.fixture
def batch(checkpoints, tmp_path, capsys):
    """The result lines of rows, or of a grid, or else the refusal. `model` are a tiny checkpoint's options."""

    def run(content, *flags, model=None):
        source, output = tmp_path / "in.csv", tmp_path / f"out{len(list(tmp_path.iterdir()))}.jsonl"
        if isinstance(content[0], dict):
            source = write(source.with_suffix(".jsonl"), content)
        else:
            source.write_text(delimited(content), encoding="utf-8")
        folder = str(checkpoints(**model or {}))
        if main(["batch", str(source), str(output), "--model", folder, "--method", "lrp", *flags]) == 2:
            assert not output.exists()
            return capsys.readouterr().err
        return lines(output)

    return run


def marked(line):
    return [line["words"][index]["text"] for index in line["rationale"]["span"]]


def ranked(line):
    return [[line["words"][index]["text"] for index in tie] for tie in line["rationale"]["rank"]]


@pytest.mark.parametrize(
    ("unit", "lid", "flimsy"),
    [
        ("word", [6, 7], [8, 9]),
        ("whitespace", [4, 5], [6, 7]),
        ("character", [26, 29], [33, 39]),
        ("utf16", [29, 32], [36, 42]),
        ("grapheme", [22, 25], [29, 35]),
    ],
)
def test_span_unit_says_what_the_numbers_of_a_span_a_rank_and_a_range_count(batch, unit, lid, flimsy):
    numbers = [*range(*lid), *range(*flimsy)]
    rows = [{"text": TEXT, "span": numbers, "rank": [flimsy[0], lid[0]]}, {"text": TEXT, "ranges": [lid, flimsy]}]
    cells = [["text", "span"], *([TEXT, separator.join(map(str, numbers))] for separator in (" ", ",", "|"))]

    results = [*batch(rows, "--span-unit", unit), *batch(cells, "--span-unit", unit)]

    assert [marked(line) for line in results] == [["lid", "flimsy"]] * 5
    assert ranked(results[0]) == [["flimsy"], ["lid"]]


@given(st.lists(st.sampled_from(["good", "film,", "(so)", "well-made", "!", "🙂", "電影"]), min_size=1), st.data())
def test_a_word_between_blanks_is_marked_within_its_own_characters(words, data):
    index, text = data.draw(st.integers(0, len(words) - 1)), "  ".join(words)
    start = sum(len(word) + 2 for word in words[:index])

    spans = CountedText((text,)).spans("whitespace", (index, index + 1))

    assert "".join(span.text([text]) for span in spans) == (words[index].strip("(),") or words[index])
    assert all(start <= span.start < span.end <= start + len(words[index]) for span in spans)


@given(st.sets(st.integers(0, 30)))
def test_runs_hold_every_number_and_do_not_touch(numbers):
    runs = runs_of(numbers)

    assert [number for run in runs for number in range(*run)] == sorted(numbers)
    assert not numbers & {end for _, end in runs}


TEXTS = ["🙂🙂 Small, light, and really quiet.", "🙂🙂 Sadly, it leaks, and soon.", "🙂🙂 Well, yes, good value!"]


@pytest.mark.parametrize(
    ("column", "marks", "unit"),
    [
        ("span", [[2, 5], [3], [3]], "whitespace"),
        ("span", [[10, 11, 12, 13, 14], [13, 14, 15, 16, 17], [14, 15, 16, 17]], "character"),
        ("ranges", [[[12, 17]], [[15, 20]], [[16, 20]]], "utf16"),
        ("ranges", [[[4, 6]], [[3, 4]], [[3, 5]]], "whitespace"),
    ],
)
def test_marks_that_speak_against_the_default_unit_are_refused_before_any_work(batch, column, marks, unit):
    rows = [{"text": text, column: own} for text, own in zip(TEXTS, marks, strict=True)]

    assert f"--span-unit {unit}," in batch(rows)


def test_indices_from_one_and_a_mask_are_not_taken_for_indices_from_zero(batch):
    from_one = [
        {"text": "a warm film", "span": [2, 3]},
        {"text": "so bad", "span": [2]},
        {"text": "good fun", "span": [1]},
    ]

    (masked,) = batch([{"text": "a warm film", "span": [0, 1, 1]}])

    assert "count from 1" in batch(from_one)
    assert "--mask-column" in masked["error"]["message"]


def test_marks_that_fit_the_default_unit_are_not_doubted(batch):
    indices = [{"text": text, "span": own} for text, own in zip(TEXTS, [[2, 3, 4], [5], [6, 7]], strict=True)]
    ranges = [{"text": text, "ranges": [own]} for text, own in zip(TEXTS, [[10, 15], [13, 18], [14, 18]], strict=True)]

    assert [marked(line) for line in batch(indices)] == [["Small", ",", "light"], ["leaks"], ["good", "value"]]
    assert [marked(line) for line in batch(ranges)] == [["light"], ["leaks"], ["good"]]


@pytest.mark.parametrize("cell", ["great coffee;kind staff", "GREAT coffee, Kind staff", "great coffee\nkind staff"])
def test_phrases_are_found_in_another_case_and_between_any_separator(batch, cell):
    (line,) = batch([["text", "span"], ["Great coffee and very kind staff.", cell]])

    assert marked(line) == ["Great", "coffee", "kind", "staff"]


def test_a_phrase_in_its_own_case_goes_first(model):
    assert model.explain("Good start, good end", method="lrp", rationale={"span": ["good"]}).rationale.span == [3]


def test_signed_weights_mark_and_rank_by_their_size_with_or_without_words(batch):
    text, weights = "Fine actors, but a tedious script.", "0.33 0 0 0 -1.0 0"

    results = batch(
        [["text", "words", "weights"], [text, "fine actors but a tedious script", weights], [text, "", weights]]
    )

    assert [(marked(line), ranked(line)) for line in results] == [(["Fine", "tedious"], [["tedious"], ["Fine"]])] * 2


def test_a_column_for_each_annotator_gives_a_line_for_each(batch):
    grid = [
        ["id", "text", "first", "second"],
        [1, "a warm film", "warm", "film"],
        [2, "bad", "", "bad"],
        [3, "ok", "", ""],
    ]

    *annotated, bare = batch(grid, "--span-column", "first", "--span-column", "second")

    expected = [("1", "first", ["warm"]), ("1", "second", ["film"]), ("2", "second", ["bad"])]
    assert [(line["id"], line["annotator"], marked(line)) for line in annotated] == expected
    assert (bare["id"], bare["rationale"]) == ("3", None)


def test_label_is_the_right_answer_unless_there_is_a_gold_column_or_a_flag(batch):
    rows = [{"text": "a film", "label": label} for label in ("negative", "positive")]

    as_gold, beside_gold = batch(rows), batch([row | {"gold": "positive"} for row in rows])
    by_flag = batch(rows, "--label-column", "label")

    assert [line["gold"] for line in as_gold] == ["negative", "positive"]
    assert all(line["label"] == line["prediction"]["label"] for line in as_gold)
    for results in (beside_gold, by_flag):
        assert [line["label"] for line in results] == ["negative", "positive"]
    assert by_flag[0]["gold"] is None


MULTI_LABEL = {"labels": ("a", "b", "c"), "problem_type": "multi_label_classification"}


@pytest.mark.parametrize(
    ("golds", "flags", "model", "expected"),
    [
        ([1, 0, "1.0"], [], {}, ["positive", "negative", "positive"]),
        ([1, -1, 0], ["--gold-map", "-1=negative", "1=positive", "0="], {}, ["positive", "negative", None]),
        (["POS", "neg"], ["--gold-map", "pos=positive", "neg=negative"], {}, ["positive", "negative"]),
        (["[1, 0, 1]", "[0, 0, 0]"], [], MULTI_LABEL, [["a", "c"], []]),
        ([1, 0], [], {"labels": ("toxic",)}, [["toxic"], []]),
    ],
)
def test_gold_labels_get_the_models_names(batch, golds, flags, model, expected):
    results = batch([["text", "gold"], *(["a film", gold] for gold in golds)], *flags, model=model)

    assert [line["gold"] for line in results] == expected


@pytest.mark.parametrize(("golds", "labels"), [([1, 2], "ab"), ([1, 1], "ab"), ([0, 1, 2], "ab"), ([0, 1], "12")])
def test_numbers_that_may_not_be_the_models_are_refused(batch, golds, labels):
    assert "--gold-map" in batch([{"text": "a film", "gold": gold} for gold in golds], model={"labels": tuple(labels)})


def task(data, *results):
    return {"id": 1, "data": data, "annotations": [{"completed_by": 1, "result": list(results)}]}


def region(start, end, *, on="text", **value):
    return {"from_name": "reason", "to_name": on, "value": {"start": start, "end": end, **value}}


def choice(control, answer):
    return {"from_name": control, "to_name": "text", "value": {"choices": [answer]}}


def test_label_studios_marks_stay_on_their_own_text(batch):
    tasks = [
        task({"text": "It is very  quiet."}, region(5, 17, text="very quiet"), region(5, 17, text=["A comment"])),
        task({"text": "The tent stayed dry.", "title": "So very light"}, region(16, 19), region(8, 13, on="title")),
        task({"text": "/data/upload/4/9f2c41aa-review.txt"}, region(6, 12)),
    ]

    quiet, dry, address = batch(tasks)

    assert (marked(quiet), marked(dry)) == (["very", "quiet"], ["dry"])
    assert "address of a file" in address["error"]["message"]


def test_label_studios_class_comes_from_one_control(batch):
    both = task({"text": "Spotless"}, choice("confidence", "high"), choice("sentiment", "positive"))
    tasks = [both, task({"text": "Late"}, choice("confidence", "low"))]

    assert [line["gold"] for line in batch(tasks, "--gold-column", "sentiment")] == ["positive", None]
    assert "--gold-column" in batch(tasks)


@pytest.mark.parametrize(
    ("text", "start", "end", "word"),
    [("🙂我不推荐，太贵", 5, 6, "推荐"), ("👩‍👩‍👧 a very good film", 9, 13, "good"), ("🙂 a good film", 5, 9, "good")],
)
def test_doccano_counts_utf16_units_or_graphemes(batch, text, start, end, word):
    (line,) = batch([{"id": 1, "text": text, "label": [[start, end, "why"]], "Comments": []}])

    assert marked(line) == [word]


DOCUMENT = "the \x12 pace is slow \x05\n\nbut  the \x1c songs \x85 are lovely " * 12
EVIDENCE = {"docid": "a", "start_token": 1, "end_token": 6, "text": "pace"}
SAMPLES = {
    "table": {"id": 1, "text": "A warm, funny film", "gold": [1, 0], "span": [1, "funny"], "rank": [[1, 3], 4]},
    "weights": {"text": "a warm film", "text_pair": "so", "words": ["a", "warm", "film"], "weights": [0, -1, 0.5]},
    "ranges": {"text": "🙂 warm", "label": "positive", "ranges": [[2, 6], "2:4", {"start": 2, "end": 3, "segment": 0}]},
    "label-studio": task({"text": "It is quiet", "title": "So"}, region(6, 11, text="quiet"), choice("class", "up")),
    "doccano": {"id": 1, "text": "🙂 a good film", "label": [[5, 9, "why"]], "cats": ["positive"], "Comments": []},
    "eraser": {"annotation_id": "a", "classification": "POS", "docids": ["a"], "query": "?", "evidences": [[EVIDENCE]]},
    "opinions": {"text": "so good", "opinions": [{"Polarity": "Positive", "Polar_expression": [["good"], ["3:7"]]}]},
}  # fmt: skip
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    10**30,
    0.5,
    float("nan"),
    "",
    " ",
    "\x00",
    "\ud800",
    "3:1",
    [],
    [[]],
    {},
    [None],
    ["a"],
]


def mutations(value):
    """Every copy of it with one part replaced by an odd value, or left out."""
    yield from ODD_VALUES
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        for part in mutations(value[key]):
            changed = value.copy()
            changed[key] = part
            yield changed
        shortened = value.copy()
        del shortened[key]
        yield shortened


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_damaged_record_fails_alone_or_is_refused_and_never_ends_in_a_traceback(model, tmp_path, kind):
    generator, sample = random.Random(kind), SAMPLES[kind]
    write(tmp_path / "docs.jsonl", [{"docid": "a", "document": DOCUMENT}])
    (intact,) = model.explain_many(
        item.request for item in BatchItems(write(tmp_path / "in.jsonl", [sample]), method="lrp")
    )
    assert isinstance(intact, whyword.Explanation)

    for damaged in mutations(sample):
        unit = generator.choice([None, "whitespace", "utf16"]) if kind in ("table", "weights", "ranges") else None
        records = [sample, damaged]
        with contextlib.suppress(whyword.InvalidInput):
            items = BatchItems(write(tmp_path / "in.jsonl", records), layout=Layout(span_unit=unit), method="lrp")
            items.golds()
            items.check_before_first_run()
            requests = [item.request for item in items if isinstance(item.request, whyword.ExplainRequest)]
            assert len(list(model.explain_many(requests[1:]))) == len(requests[1:]), json.dumps(records)


@given(st.lists(st.text(st.sampled_from("01a ,;|:-.[]\"'\n🙂"), max_size=12), min_size=6, max_size=6), st.booleans())
def test_any_cells_give_a_request_or_a_failure(tmp_path_factory, cells, counts_blanks):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    for column, cell in zip(("gold", "span", "rank", "weights", "ranges", "words"), cells, strict=True):
        path.write_text(delimited([["text", column], ["a warm, 1 film", cell]]), encoding="utf-8")

        items = BatchItems(path, layout=Layout(span_unit="whitespace" if counts_blanks else None))

        assert [item.place for item in items] == ["line 2"]
