import io
import json
import re

import pytest

from whyword_cli.main import main


@pytest.fixture
def run(checkpoints, capsys):
    def run(*arguments):
        status = main([*arguments[:1], "--model", str(checkpoints()), "--device", "cpu", *arguments[1:]])
        return status, *capsys.readouterr()

    return run


def test_json_output_is_the_librarys_explanation(run, model):
    text = "good start, but not a good ending"
    flags = ["--method", "lime", "--seed", "3", "--span", "not a", "--rank", "6", "start", "--top-k", "2"]

    status, out, _ = run("explain", text, *flags, "--json")

    expected = model.explain(text, method="lime", seed=3, top_k=2, rationale={"span": [4, 5], "rank": [6, 1]})
    assert (status, json.loads(out)) == (0, json.loads(expected.model_dump_json()))


def test_a_number_that_stands_in_the_text_means_that_word(run):
    _, out, _ = run("explain", "1 of 5", "--rank", "5", "1", "--json")

    assert json.loads(out)["rationale"]["rank"] == [[2], [0]]


def test_the_sentence_is_printed_with_coloured_words_and_scores(run, model, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    expected = model.explain("En varm, sjov film.", rationale={"span": [1]})
    strongest = min(expected.words, key=lambda word: word.rank)

    _, out, _ = run("explain", "En varm, sjov film.", "--span", "varm")

    plain = re.sub(r"\x1b\[[\d;]*m", "", out)
    assert re.search(rf"48;[\d;]+m{re.escape(strongest.text)}\x1b", out)
    assert "\nEn varm, sjov film.\n" in plain
    assert f"{strongest.score:+.3f}" in plain
    assert f"ROC AUC {expected.agreement.roc_auc:.3f}" in plain


@pytest.mark.parametrize("command", ["explain", "predict"])
def test_a_text_cannot_steer_the_terminal(run, command):
    _, out, err = run(command, "[red]good[/red] :smile: \x1b[2J\x9b")

    assert "[red]good[/red] :smile:" in out
    assert not re.search("[\x1b\x9b]", out + err)


def test_predict_reads_arguments_and_standard_input(run, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\ufeffen dårlig film\r\n".encode())))

    _, out, _ = run("predict", "good", "-", "--json")

    assert json.loads(out)["predictions"] == [p.model_dump() for p in model.predict(["good", "en dårlig film"])]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["  "], "blank"),
        (["good", "--span", "bad"], "not a word"),
        (["good", "--samples", "0"], "samples"),
        (["good", "--rationale", "{"], "not JSON"),
        (["good", "--model", "./nowhere"], "no folder"),
        (["go\udcffod"], "valid Unicode"),
    ],
)
def test_wrong_use_is_one_line_and_status_2(run, arguments, cause):
    status, out, err = run("explain", *arguments)

    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "opening"),
    [
        (["explain", "good", "--top-k", "0"], "whyword: --top-k: must be"),
        (["explain", "good", "--label", "neutral"], "whyword: --label: "),
        (["explain", " "], "whyword: text: "),
        (["batch", "in.csv", "out.jsonl", "--actors", "2"], "whyword: --actors: "),
        (["batch", "in.csv", "out.jsonl", "--gold-map", "0"], "whyword: --gold-map: "),
    ],
)
def test_an_error_names_its_flag_where_the_command_has_one(run, arguments, opening):
    _, _, err = run(*arguments)

    assert err.startswith(opening)


def test_a_tables_name_is_not_classified_as_a_text(tmp_path, capsys):
    table = tmp_path / "reviews.csv"
    table.write_text("text\ngood\n")

    assert main(["predict", str(table)]) == 2
    assert "--input" in capsys.readouterr().err
