"""Rationales in other people's formats. The samples are our own texts, laid out as each format's makers lay it out."""

import json
import logging
import os
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyword
from tests.batches import lines
from tests.results import write
from whyword.backends.onnx.backend import OnnxBackend
from whyword.data.corpora.offsets import locate
from whyword.data.corpora.questions import read_questions
from whyword.data.tables import Layout
from whyword.workflows.batches import BatchItems
from whyword_cli.main import main

DATA = Path(os.environ.get("WHYWORD_TEST_DATA", "no-data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set WHYWORD_TEST_DATA to the folder of public data sets")
TEXT = "😀😀 A warm, funny film"


@pytest.fixture
def marked(model):
    """Each row's marked words as the model resolves them, or its error, beside its tags."""

    def read(path, **options):
        found = []
        for item in BatchItems(path, method="lrp", **options):
            result = (
                item.request if isinstance(item.request, whyword.Failure) else next(model.explain_many([item.request]))
            )
            tags = {name: value for name, value in item.tags.items() if value is not None}
            if isinstance(result, whyword.Failure):
                found.append((result.error.message, tags))
            else:
                span = result.rationale and result.rationale.span
                found.append((span and [result.words[index].text for index in span], tags))
        return found

    return read


def sheet(path, *rows, original=False):
    book = openpyxl.Workbook()
    book.active.append(["ID", *["Original"] * original, "Sentence", "Span", "Rank", "Tokens"])
    for row in (*rows, [None] * 5, [""] * 5):
        book.active.append(row)
    path.parent.mkdir(exist_ok=True)
    book.save(path)


def test_the_papers_sheets_are_read_with_their_quirks_and_joined_to_sst(tmp_path, marked):
    (tmp_path / "sst").mkdir()
    (tmp_path / "sst" / "dev.txt").write_text(
        "(2 (2 So) (2 so))\n(4 (2 A) (3 (3 warm) (2 film)))\n(0 (1 Dull) (2 .))\n"
    )
    folder = tmp_path / "sheets"
    sheet(folder / "X_EN.xlsx", [1.0, "A warm film", "A(0)|warm(1)|film(1)", "A(0)|warm(1)|film(1)", "A|warm|film"])
    sheet(
        folder / "X_DK.xlsx",
        [
            1.0,
            "A warm film",
            "En (varm) film.",
            "En(0)|((0)|varm(1)|)(0)|film(0)",
            "En(0)|((0)|varm(1)|)(0)|film(2)",
            "En|(|varm|)|film",
        ],
        [2.0, "Dull .", "Lang. Dårlig", "Lang(0)|.(0)|Dårlig(1)", "Lang(0)|.(0)|Dårlig(1)", "Lang|Dårlig"],
        [2.0, "Dull .", "Lang film", "Lang(0)|(0)|film(1)", "Lang(0)|(0)|film(1)", "Lang||film"],
        [2.0, "Dull .", "Lang film", "Lang(1)|fin(1)", "Lang(1)|fin(0)", "Lang|film"],
        [0.0, "Quite another sentence", "Fin", "Fin(1)", "Fin(1)", "Fin"],
        original=True,
    )

    found = marked(folder)

    assert [span for span, _ in found[:3]] == [["varm"], ["Dårlig"], ["film"]]
    assert found[0][1] == {"id": 1, "language": "da", "gold": "positive"}
    assert found[1][1]["gold"] == "negative"
    assert "it marks 'fin', which Tokens does not have" in found[3][0]
    assert "line 0 of the labels is another sentence" in found[4][0]
    assert found[5] == (["warm", "film"], {"id": 1, "language": "en", "gold": "positive"})
    assert [item.request.rationale.rank for item in BatchItems(folder) if item.tags["id"] == 1] == [
        [[2], [4]],
        [[1, 2]],
    ]


def test_masks_weights_and_ranges(tmp_path, marked):
    words = ["A", "warm", "funny", "film"]
    rows = [
        {"words": words, "mask": [0, 1, 1, 0], "annotator": 7},
        {"words": words, "weights": [0, 0.5, 1, 0.5]},
        {"text": "A warm film", "ranges": [[2, 6], "7:11"]},
        {"words": words, "mask": [0, 1]},
        {"words": words, "weights": [0, "much", 1, 0]},
        {"text": "A warm film", "ranges": [[2, 60]]},
        {"text": "A warm film", "mask": [0, 1]},
    ]
    (tmp_path / "flat.csv").write_text("words;mask\nA|warm|film;0 1 0\nA|warm|film;0|0,5|1\n")

    found = marked(write(tmp_path / "rows.jsonl", rows))

    assert found[:3] == [(words[1:3], {"annotator": "7"}), (words[1:], {}), (["warm", "film"], {})]
    for (message, _), cause in zip(
        found[3:], ["2 numbers for 4 words", "not a number", "no range within", "2 numbers for 3 words"], strict=True
    ):
        assert cause in message
    assert [item.request.rationale.rank for item in list(BatchItems(tmp_path / "rows.jsonl"))[:2]] == [
        None,
        [[2], [1, 3]],
    ]
    assert [span for span, _ in marked(tmp_path / "flat.csv")] == [["warm"], ["warm", "film"]]


@pytest.mark.parametrize("listed", [False, True])
def test_erasers_tokens_count_across_lines_and_documents(tmp_path, marked, listed):
    documents = {"a": "the plot is\ndull and bad", "b_premise": "a warm film", "b_hypothesis": "a bad film"}
    if listed:
        write(tmp_path / "docs.jsonl", [{"docid": name, "document": text} for name, text in documents.items()])
    else:
        (tmp_path / "docs").mkdir()
        for name, text in documents.items():
            (tmp_path / "docs" / name).write_text(text + "\n")

    def row(name, *evidences):
        keys = ("docid", "start_token", "end_token", "text")
        groups = [[dict(zip(keys, evidence, strict=True))] for evidence in evidences]
        return {"annotation_id": name, "query": "Why?", "classification": "NEG", "evidences": groups, "docids": None}

    rows = [
        row("a", ("a", 2, 4, "is dull"), ("a", 5, 6, "bad")),
        row("b", ("b_hypothesis", 1, 2, "bad"), ("b_premise", 1, 2, "warm")),
        row("a", ("a", 1, 2, "plo"), ("a", 3, 3, "")),
        row("a", ("a", 5, 9, "bad")),
        row("c", ("../val.jsonl", 0, 1, "x")),
    ]

    found = marked(write(tmp_path / "val.jsonl", rows))

    assert found[:2] == [
        (["is", "dull", "bad"], {"id": "a", "gold": "NEG"}),
        (["warm", "bad"], {"id": "b", "gold": "NEG"}),
    ]
    assert found[2][0] == ["plot"]
    for (message, _), cause in zip(found[3:], ["not within the 6", "has no"], strict=True):
        assert cause in message
    queried = BatchItems(write(tmp_path / "val.jsonl", [rows[0], rows[0] | {"query": "Who?"}]))
    assert [item.request.text_pair for item in queried] == ["Why?", "Who?"]


def test_label_studios_annotators_stay_apart_and_its_quotes_check_the_offsets(tmp_path, marked):
    def annotation(who, start, end, quote, **more):
        region = {"type": "labels", "value": {"start": start, "end": end, "text": quote, "labels": ["Reason"]}}
        return {"completed_by": who, "result": [region, {"type": "choices", "value": {"choices": ["positive"]}}]} | more

    annotations = [
        annotation(1, 5, 9, "warm"),
        annotation({"id": 2, "email": "two@example.org"}, 13, 18, "funny"),  # In UTF-16, as old versions count.
        annotation(3, 0, 1, "😀", was_cancelled=True),
        annotation(4, 6, 10, "warm"),
    ]
    tasks = [
        {"id": 9, "data": {"review": TEXT}, "annotations": annotations},
        {"id": 10, "data": {"text": "Fin"}, "annotations": []},
    ]
    (tmp_path / "full.json").write_text(json.dumps(tasks, indent=1))
    flat = {"text": TEXT, "id": 9, "why": [annotations[0]["result"][0]["value"]], "class": "positive"}
    (tmp_path / "min.json").write_text(json.dumps([flat | {"annotator": 1, "annotation_id": 5}]))

    found = marked(tmp_path / "full.json", language="en")

    tags = {"id": 9, "language": "en", "gold": "positive"}
    assert found[:2] == [(["warm"], tags | {"annotator": "1"}), (["funny"], tags | {"annotator": "two@example.org"})]
    assert "are 'arm,' in the text, and not 'warm'" in found[2][0]
    assert found[3] == (None, {"id": 10, "language": "en"})
    assert marked(tmp_path / "min.json", layout=Layout({"gold": "class"}), language="en") == found[:1]


def test_doccanos_zip_has_a_file_for_each_member_and_counts_utf16(tmp_path, marked):
    def example(name, text, **lists):
        return {"id": name, "text": text, "Comments": []} | lists

    members = {
        "one": [
            example(1, TEXT, label=[[7, 11, "why"]]),
            example(2, "Fin", label=[]),
            example(3, TEXT, label=[[8, 10, "why"]]),
        ],
        "two": [
            example(1, TEXT, entities=[[13, 18, "why"]], cats=["positive"]),
            example(2, "Fin", entities=[], cats=[]),
        ],
        "admin": [example(1, TEXT, label=[])],
    }
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, examples in members.items():
            archive.writestr(f"{name}.jsonl", "".join(json.dumps(each) + "\n" for each in examples))
    related = example(
        1, "A\r\nwarm film", entities=[{"id": 1, "label": "why", "start_offset": 2, "end_offset": 6}], relations=[]
    )

    found = marked(tmp_path / "export.zip")

    assert found[:3] == [
        (["warm"], {"id": 1, "annotator": "one"}),
        (["funny"], {"id": 1, "annotator": "two", "gold": "positive"}),
        (None, {"id": 2}),
    ]
    assert "cut a word" in found[3][0]
    assert marked(write(tmp_path / "all.jsonl", [related])) == [(["warm"], {"id": 1})]


@given(st.lists(st.sampled_from(["a", "é", "😀", " ", "\r\n", "\n"]), min_size=1, max_size=12), st.data())
def test_a_quoted_range_is_found_however_a_browser_counted(pieces, data):
    first = data.draw(st.integers(0, len(pieces) - 1))
    last = data.draw(st.integers(first + 1, len(pieces)))
    text, quote = "".join(pieces), "".join(pieces[first:last])
    start, end = (len("".join(pieces[:at]).encode("utf-16-le")) // 2 for at in (first, last))

    found = locate(text, start, end, quote=quote)

    assert text[found["start"] : found["end"]].replace("\r\n", "\n") == quote.replace("\r\n", "\n")


def test_polar_expressions_and_cose_highlights(tmp_path, marked):
    opinion = {"Polar_expression": [["warm", "film"], ["2:6", "7:11"]], "Polarity": "Positive"}
    (tmp_path / "ca.json").write_text(json.dumps([{"sent_id": "s", "text": "A warm film", "opinions": [opinion]}]))
    choices = [{"label": "A", "text": "warm"}, {"label": "B", "text": "dull"}]
    stem = "Is a film a good film?"
    asked = write(
        tmp_path / "q.jsonl",
        [{"id": n, "answerKey": "B", "question": {"stem": stem, "choices": choices}} for n in "xyz"],
    )
    selected = {"x": "a good", "y": "film"}
    cose = write(tmp_path / "cose.jsonl", [{"id": n, "explanation": {"selected": s}} for n, s in selected.items()])

    found = list(BatchItems(asked, joined=cose))

    assert marked(tmp_path / "ca.json") == [(["warm", "film"], {"id": "s", "language": "ca", "gold": "positive"})]
    assert (found[0].tags["gold"], found[0].request.options, found[0].request.rationale.span[0].start) == (
        "dull",
        ["warm", "dull"],
        10,
    )
    assert "is in the question 2 times" in found[1].request.error.message
    assert found[2].request.rationale is None


def test_a_second_annotator_gets_a_line_and_costs_no_more_rows(checkpoints, tmp_path, monkeypatch):
    rows, logits = [], OnnxBackend.logits
    monkeypatch.setattr(OnnxBackend, "logits", lambda self, call, _: rows.extend(call) or logits(self, call))
    texts = [{"id": 1, "text": "A warm funny film", "span": [index], "annotator": index} for index in (1, 2)]

    assert (
        main(
            [
                "batch",
                str(write(tmp_path / "in.jsonl", texts)),
                str(tmp_path / "out.jsonl"),
                "--model",
                str(checkpoints()),
            ]
        )
        == 0
    )

    first, second = lines(tmp_path / "out.jsonl")
    assert (first["annotator"], second["annotator"], second["rationale"]["span"]) == ("1", "2", [2])
    assert first["words"] == second["words"]
    assert len(rows) == first["provenance"]["rows"]


def test_a_subset_is_parallel_and_holds_the_smaller_ones(tmp_path):
    path = write(
        tmp_path / "in.jsonl", [{"id": kind(n), "text": "a"} for kind in (int, "{}.0".format) for n in range(40)]
    )

    few, more = ([float(item.tags["id"]) for item in BatchItems(path, subset=count)] for count in (5, 10))

    assert few[:5] == few[5:] != [0, 1, 2, 3, 4]
    assert set(few) < set(more)


def test_questions_in_each_published_format(tmp_path):
    (tmp_path / "full_data.tsv").write_text('o\tHe said "hi\ta\t"b\tc\td\t1\n')
    (tmp_path / "da.tsv").write_text(
        "Prompt\tAns\tCandidate Ans\tSubject\nI <mask>.\tRom\tBern, Rom\tx\nI <mask>.\tRom\tRom\tx\n"
    )
    copa = {"premise": "Piove.", "choice1": "a", "choice2": "b", "question": "effect", "label": 1, "idx": 0}
    stem = {"stem": " ", "choices": [{"label": key, "text": key.lower()} for key in "ABC"]}
    write(tmp_path / "test.it.jsonl", [copa])
    write(tmp_path / "test.jsonl", [{"id": "q", "lang": "jap", "question": stem}])
    write(tmp_path / "mickey_zh.jsonl", [{"id": "p", "lang": "zh", "probes": ["a", "b", "c"], "truth_id": 2}])
    (tmp_path / "own.csv").write_text("question,options,answer\nWhy?,a|b,b\n")

    found = {(q.id, q.language, q.text, q.options, q.answer) for q in read_questions([tmp_path])}

    assert found == {
        ("0", "en", 'He said "hi', ("a", '"b', "c", "d"), 1),
        ("0", "da", "", ("I Bern.", "I Rom."), 1),
        ("0", "it", "Piove. What happened as a result?", ("a", "b"), 1),
        ("q", "jap", " ", ("a", "b", "c"), None),
        ("p", "zh", "", ("a", "b", "c"), 2),
        ("0", None, "Why?", ("a", "b"), 1),
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"probes": ["a", "b"], "truth_id": 2}, "the answer is option 2 from 0, and there are 2"),
        ({"probes": ["a", " "], "truth_id": 0}, "an option is blank"),
        ({"probes": ["a", 5], "truth_id": 0}, "must be texts"),
        ({"question": {"stem": "s", "choices": [{"label": "A", "text": "a"}]}, "answerKey": "F"}, "'F' is none of 'A'"),
        ({"question": {"stem": "s"}}, "needs the key 'choices'"),
    ],
)
def test_a_bad_question_is_refused_by_line(tmp_path, row, cause):
    with pytest.raises(whyword.InvalidInput, match=f"line 2: .*{cause}"):
        read_questions([write(tmp_path / "q.jsonl", [{"probes": ["a", "b"], "truth_id": 0}, row])])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,gold\ngood,up\n", "it holds no questions"),
        ("question,options,Options\nWhy?,a|b,c|d\n", "mean the same"),
    ],
)
def test_only_a_table_that_lacks_the_options_is_said_to_hold_no_questions(tmp_path, content, cause):
    # The name of the file is in every message, and must not decide which is given.
    path = tmp_path / "--options-column.csv"
    path.write_text(content)

    with pytest.raises(whyword.InvalidInput, match=cause) as refusal:
        read_questions([path])

    assert refusal.value.code == "invalid_file"


@needs_data
def test_the_published_sheets_are_read_whole(caplog):
    with caplog.at_level(logging.INFO, "whyword"):
        items = list(BatchItems(DATA / "sst-rationales"))

    for language in ("en", "da", "it"):
        own = [item for item in items if item.tags["language"] == language]
        assert [sum(item.tags["gold"] == label for item in own) for label in ("negative", "positive")] == [125, 125]
    assert sum(any(len(tie) > 1 for tie in item.request.rationale.rank) for item in items) == 3
    assert "Sentence da 139" in caplog.text


@needs_data
def test_every_file_of_the_xcsr_and_mickey_samples_is_read_as_it_stands():
    paths = [path for folder in ("xcsr-samples", "mickey-samples") for path in (DATA / folder).rglob("*.jsonl")]

    assert len(paths) == 69
    for path in paths:
        rows = [json.loads(row) for row in path.read_text(encoding="utf-8").splitlines() if row.strip()]
        for row, question in zip(rows, read_questions([path]), strict=True):
            options = row.get("probes") or [choice["text"] for choice in row["question"]["choices"]]
            answer = "ABCDE".index(row["answerKey"]) if "answerKey" in row else row.get("truth_id")
            assert (question.id, question.language, question.options, question.answer) == (
                row["id"],
                row.get("lang"),
                (*options,),
                answer,
            )
            assert question.text == row.get("question", {}).get("stem", "")


def test_a_folder_of_questions_is_read_without_its_hidden_files(tmp_path):
    folder = tmp_path / ".cache" / "probes"
    (folder / ".work").mkdir(parents=True)
    (folder / "en.jsonl").write_text('{"question": "Where?", "options": ["here", "there"], "answer": 0}\n')
    (folder / ".work" / "en.jsonl").write_text('{"text": "no question"}\n')
    (folder / "._en.jsonl").write_bytes(b"\x00\x05\x16\x07")

    assert [question.text for question in read_questions([folder])] == ["Where?"]
