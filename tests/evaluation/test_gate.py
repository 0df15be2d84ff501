"""The release gate's exit status, and its words."""

import json
import shutil
from pathlib import Path

import pytest

from tests.results import corpus, line, write
from whyword.evaluation.audit import audit
from whyword.views.report import report
from whyword_cli.main import main

ROWS = corpus({"en": 20, "da": 20})
ERROR = {"error": {"code": "too_slow", "message": "it took too long"}}
ERASURE = {"comprehensiveness": 0.4, "sufficiency": 0.1}


@pytest.fixture
def gate(tmp_path, capsys):
    """`gate(new, old)` is the command's exit status, and all that it said on one line."""

    def run(new, old):
        paths = write(tmp_path / "new.jsonl", new), write(tmp_path / "old.jsonl", old)
        status = main(["audit", str(paths[0]), "--against", str(paths[1])])
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


def changed(rows, which, **fields):
    return [row | fields if index in which else row for index, row in enumerate(rows)]


def cut_short(row):
    return row | {"words": [*row["words"][:-1], row["words"][-1] | {"score": None, "rank": None}]}


@pytest.mark.parametrize("side", ["new", "old"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_unfinished_batch_fails_even_if_it_has_every_text_of_the_other(gate, tmp_path, side, version):
    (tmp_path / f"{side}.jsonl.run").write_text(json.dumps({"format": version, "rows": 200}))

    status, said = gate(ROWS, ROWS)

    assert status == 1
    assert f"The gate fails, from m to m. {side}.jsonl is an unfinished batch, with 40 of its 200 rows." in said


def test_a_plain_audit_says_that_a_stored_batch_is_unfinished(tmp_path, capsys):
    batch = shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "batch", tmp_path / "batch")
    (tmp_path / "link.jsonl").symlink_to(batch / "half.jsonl")

    assert main(["audit", str(batch / "half.jsonl")]) == 0

    assert "half.jsonl is an unfinished batch, with 3 of its 6 rows" in capsys.readouterr().err
    assert "an unfinished batch, with 3 of its 6 rows" in report(audit(tmp_path / "link.jsonl"))
    assert "unfinished_batch" not in [warning.code for warning in audit(batch / "finished.jsonl").warnings]


def test_a_record_that_cannot_be_read_is_not_taken_for_a_finished_batch(gate, tmp_path):
    (tmp_path / "new.jsonl.run").write_text('{"format": 2, "ro')

    status, said = gate(ROWS, ROWS)

    assert status == 2
    assert "not known whether the batch finished" in said


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (ROWS[:28], "For da (lrp), the new results lack 12 of the old ones' 20 rows."),
        ([*ROWS[:39], ERROR], "For da (lrp), the new results lack 1 of the old ones' 20 rows"),
        ([*ROWS[:39], ERROR | {"language": "da"}], "they have 1 failed row there"),
        (changed(ROWS, range(40), method="ig"), "For en (lrp), the new results lack 20 of the old ones' 20 rows; they"),
        (changed(ROWS, range(3), gold=None), "no accuracy for en (lrp) on 3 of the 20 texts that had it"),
        (changed(ROWS, range(40), gold="POS"), "it needs a gold label that the model knows"),
        (changed(ROWS, range(25, 40), rationale=None), "no ROC AUC for da (lrp) on 15 of the 20 texts"),
        (changed(ROWS, [0], rationale={"span": ROWS[0]["rationale"]["span"]}), "no RBO_EXT for en (lrp) on 1 of"),
        ([cut_short(ROWS[0]), *ROWS[1:]], "the new results cut 1 text at the window that the old ones read whole"),
    ],
    ids=["texts", "nameless error", "error", "method", "gold", "unknown gold", "rationales", "ranks", "cut"],
)
def test_the_gate_fails_when_it_cannot_measure_what_the_old_results_did(gate, new, reason):
    status, said = gate(new, ROWS)

    assert status == 1
    assert reason in said


@pytest.mark.parametrize(
    ("old", "reason"),
    [
        ([*ROWS, ROWS[0] | {"annotator": "second"}], "lack 1 of the old ones' 21 rows"),
        (changed(ROWS, range(40), faithfulness={"top_words": ERASURE, "aopc": ERASURE}), "no faithfulness for en"),
        ([cut_short(ROWS[0]), *ROWS[1:]], "the old results cut 1 text at the window that the new ones read whole"),
    ],
    ids=["annotator", "faithfulness", "cut"],
)
def test_the_gate_fails_when_the_old_results_were_made_another_way(gate, old, reason):
    status, said = gate(ROWS, old)

    assert status == 1
    assert reason in said


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:1],
        ROWS[:21],
        changed(ROWS[:21], [20], gold=None, rationale=None),
        [*ROWS[:21], ROWS[0], ROWS[1] | {"id": None}, ROWS[2] | {"annotator": "second"}, cut_short(ROWS[30]), ERROR],
    ],
    ids=["one text", "a language of one text", "a language without figures", "repeats, cuts and errors"],
)
def test_a_finished_batch_passes_against_itself(gate, tmp_path, rows):
    (tmp_path / "new.jsonl.run").write_text(json.dumps({"format": 2, "rows": len(rows)}))

    status, said = gate(rows, rows)

    assert status == 0
    assert "The gate passes" in said


def test_a_language_of_one_text_neither_fails_the_gate_nor_counts_as_holding(gate):
    old = corpus({"en": 20, "da": 1}, accuracy=1)

    status, said = gate(changed(old, [20], gold="down"), old)

    assert status == 0
    assert "Too few texts to tell for da (lrp): accuracy fell by 100.0 points on 1 text." in said
    assert "no fall of more than 1 point in accuracy, ROC AUC or RBO_EXT for en (lrp)." in said


def test_a_pass_on_seven_texts_that_fell_says_that_they_are_too_few_to_tell(gate, tmp_path):
    old = [line([0.1, 0.2], words=["text", str(name)]) for name in range(7)]

    status, said = gate(changed(old, [0, 1], gold="down"), old)

    verdict = "The gate passes, from m to m. Too few texts to tell for texts without a language (lrp): accuracy fell by"
    assert status == 0
    assert said.endswith(f"{verdict} 28.6 points on 7 texts.")
    audited = audit(tmp_path / "new.jsonl", against=tmp_path / "old.jsonl")
    assert [change.too_few_texts for change in audited.gate.changes] == [True]
    assert f'<div class="ww-notice ">{verdict}' in report(audited)


def test_a_pass_names_what_was_compared_and_how_large_a_fall_could_hide(gate):
    rows = changed(ROWS, range(20, 40), rationale=None)

    _, said = gate([*rows, *corpus({"it": 20})], rows)

    assert "in accuracy for en (lrp) or da (lrp); or ROC AUC or RBO_EXT for en (lrp)." in said
    assert "leave room for a fall of 12.6 points" in said
