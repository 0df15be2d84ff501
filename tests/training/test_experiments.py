"""Recipes, MCP, translation, the corpus builder and forward prediction."""

import csv
import itertools
import json
import random
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import whyword
from tests.batches import lines
from tests.results import drawn, line, write
from whyword.data.corpora.questions import read_questions
from whyword.data.examples import read_examples
from whyword_cli.main import main
from whyword_training.experiments import recipes

WORDS = {"en": {"up": "good", "down": "bad"}, "da": {"up": "sjov", "down": "lang"}}
FILLERS = list(itertools.product(["the", "a", "en"], ["film", "plot", "cast", "music"]))
T5 = "google-t5/t5-small"


def table(text, title):
    """The cells of the rows of a Markdown table."""
    rows = next(part for part in text.split("## ") if part.startswith(title)).strip().splitlines()[4:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "training" / "recipes").iterdir()), ids=lambda path: path.name
)
def test_a_shipped_recipe_is_valid(path):
    assert recipes.read(path).train.recipe(0).epochs >= 1


def test_the_protocols_run_resume_and_give_the_papers_tables(heads, tmp_path, monkeypatch, capsys):
    test = []
    for code, words in WORDS.items():
        rows = [{"text": f"{a} {word} {b}", "label": label} for a, b in FILLERS for label, word in words.items()]
        write(tmp_path / f"{code}.jsonl", [*rows, {"text": "so so", "label": "neutral"}])
        test += [
            {"id": n, "language": code, "text": r["text"], "gold": r["label"], "span": [1], "rank": [1]}
            for n, r in enumerate(rows)
        ]
    write(tmp_path / "test.jsonl", test)
    recipe = f"""models = [{json.dumps(str(heads("mask", "bert")))}]
        seeds = [0, 1]
        test = {{ data = "test.jsonl", methods = ["lrp", "shap"] }}
        [train]
        data = {{ en = "en.jsonl", da = "da.jsonl" }}
        labels = ["up", "down"]
        epochs = 6
        learning_rate = 5e-3
        batch_size = 8"""
    (tmp_path / "recipe.toml").write_text(recipe)
    command = ["experiment", str(tmp_path / "recipe.toml"), str(tmp_path / "out")]

    assert main(command) == 0

    text = (tmp_path / "out" / "tables.md").read_text()
    four = table(text, "Table 4")
    assert [(row[0], row[1], row[3]) for row in four] == [
        ("BASE", "en", "en"),
        ("CROSS", "en", "da"),
        ("CROSS", "da", "en"),
        ("BASE", "da", "da"),
        ("MULTI", "multi", "en"),
        ("MULTI", "multi", "da"),
    ]
    assert all(float(row[4].split()[0]) > 90 for row in four if row[0] != "CROSS")
    results = [lines(tmp_path / "out" / "results" / f"bert-mask-en-seed{seed}.shap.jsonl") for seed in (0, 1)]
    aucs = [100 * np.mean([row["agreement"]["roc_auc"] for row in rows if row["language"] == "da"]) for rows in results]
    assert four[1][7] == f"{np.mean(aucs):.1f} ± {np.std(aucs, ddof=1):.1f}"
    danish = np.mean([float(cell.split()[0]) for row in four if row[3] == "da" for cell in row[5:]])
    assert float(dict(table(text, "Table 5"))["da"]) == pytest.approx(danish, abs=0.1)
    assert [row[1] for row in table(text, "Table 6")] == ["24", "24"]
    assert [row[-1] for row in table(text, "Table 9")] == ["66.7"] * 8
    assert list((tmp_path / "out" / "bundles").iterdir()) == []

    cut = tmp_path / "out" / "results" / "bert-mask-da-seed1.lrp.jsonl"
    cut.write_bytes(cut.read_bytes()[:-3000])
    monkeypatch.setattr("whyword_training.finetune.fit", lambda *_, **__: pytest.fail("trained again"))
    capsys.readouterr()
    assert main(command) == 0
    assert capsys.readouterr().err.count("Exported") == 1
    assert (tmp_path / "out" / "tables.md").read_text() == text
    for change, cause in [
        (("epochs = 6", "epochs = 5"), "differs in recipe"),
        (("seeds", "seed"), "did you mean seeds"),
    ]:
        (tmp_path / "recipe.toml").write_text(recipe.replace(*change))
        assert main(command) == 2
        assert cause in capsys.readouterr().err
    (tmp_path / "recipe.toml").write_text(recipe)
    with (tmp_path / "out" / "models" / "bert-mask-en-seed0" / "config.json").open("a") as config:
        config.write(" ")
    assert main(command) == 2
    assert "differs in the model" in capsys.readouterr().err


def probes(folder, count):
    """Parallel probes, whose true statement has the language's word for up."""
    folder.mkdir()
    for code, words in (WORDS | {"it": {"up": "Un", "down": "che"}}).items():
        rows = []
        for name in range(count):
            fillers, truth = random.Random(name).sample(FILLERS, 3), name % 3
            statements = [f"{a} {words['up' if at == truth else 'down']} {b}" for at, (a, b) in enumerate(fillers)]
            rows.append({"id": str(name), "lang": code, "probes": statements, "truth_id": truth})
        write(folder / f"mickey_{code}.jsonl", rows[:: -1 if code == "da" else 1])
    return folder


def test_mcp_instances_have_the_authors_format_and_one_truth(tmp_path):
    corpus = probes(tmp_path / "mickey", 60)
    known = {(probe.id, probe.language): probe for probe in read_questions([corpus])}

    assert main(["mcp", str(corpus), "--output", str(tmp_path / "mcp.jsonl")]) == 0

    made = lines(tmp_path / "mcp.jsonl")
    assert len(made) == 60
    assert {row["langs"][row["truth_id"]] for row in made} == {"en", "da", "it"}
    for row in made:
        assert list(row) == ["id", "truth_id", "langs", "probes"]
        own = [known[row["id"], code] for code in row["langs"]]
        true = [
            probe.options.index(statement) == probe.answer for probe, statement in zip(own, row["probes"], strict=True)
        ]
        assert (sorted(row["langs"]), true) == (["da", "en", "it"], [at == row["truth_id"] for at in range(3)])


@pytest.mark.parametrize("lora", ["true", "false"])
def test_a_tiny_model_learns_mcp_and_carries_it_into_fine_tuning(heads, tmp_path, lora):
    """The English questions, of two to four options, never show the Danish words. Only MCP can teach those."""
    probes(tmp_path / "mickey", 96)
    options = [["the good film", *(f"{a} bad {b}" for a, b in FILLERS[n : n + 1 + n % 3])] for n in range(8)]
    write(tmp_path / "train.jsonl", [{"question": "", "options": each, "answer": 0} for each in options])
    (tmp_path / "recipe.toml").write_text(
        f"""task = "choice"
        models = [{json.dumps(str(heads("mask", "bert")))}]
        mcp = {{ data = ["mickey"], epochs = 6, learning_rate = 5e-3, batch_size = 8, lora = {lora} }}
        train = {{ data = ["train.jsonl"], epochs = 2, learning_rate = 1e-3, lora = {lora} }}
        test.probes = {{ data = ["mickey/*_da.jsonl", "mickey/*_it.jsonl"], subset = 40 }}"""
    )

    assert main(["experiment", str(tmp_path / "recipe.toml"), str(tmp_path / "out")]) == 0

    *_, (_, _, language, count, without, with_mcp, _) = table((tmp_path / "out" / "tables.md").read_text(), "Accuracy")
    assert (language, count) == ("all", "40")
    assert float(without) < 75 < 90 < float(with_mcp)


@pytest.mark.parametrize("family", ["xlm-roberta", "distilbert"])
def test_a_choice_adapter_learns_and_exports_equal_to_torch(heads, tmp_path, family):
    rows = [
        {"question": f"{a} {b}?", "options": ["bad", "good", "dull"][: 2 + n % 2], "answer": 1}
        for n, (a, b) in enumerate(FILLERS)
    ]
    flags = ["--task", "choice", "--lora", "--epochs=30", "--learning-rate=5e-3", "--base", str(heads("mask", family))]

    assert main(["train", str(write(tmp_path / "q.jsonl", rows)), str(tmp_path / "trained"), *flags]) == 0
    assert main(["export", str(tmp_path / "trained"), str(tmp_path / "bundle")]) == 0

    assert whyword.load(tmp_path / "trained").choose("a plot?", ["dull", "bad", "good"]).probabilities[2] > 0.8


@pytest.mark.embedded
def test_translation_resumes_trains_and_counts_corrections(tmp_path, capsys):
    data = write(
        tmp_path / "en.jsonl",
        [
            {"text": "The film is good. I like the music.", "label": "up"},
            {"text": "The house is old.", "label": "down"},
        ],
    )
    out, review = tmp_path / "de.jsonl", tmp_path / "review.xlsx"
    command = ["translate", str(data), str(out), "--to", "de", "--model", T5]
    assert main(command) == 0
    whole = out.read_bytes()
    out.write_bytes(whole[:-20])

    assert main([*command, "--review", str(review)]) == 0

    first, second = read_examples(out)
    assert out.read_bytes() == whole
    assert (first.label, second.label, second.text) == ("up", "down", "Das Haus ist alt.")
    assert {"Film", "Musik."} <= set(first.text.split())
    book = openpyxl.load_workbook(review)
    book.active["D3"] = "Das Gebäude ist sehr alt ."
    book.save(review)
    capsys.readouterr()
    assert main(["translate", str(out), "--corrected", str(review)]) == 0
    assert capsys.readouterr().out == "1 of 2 sentences (50.0%) were corrected, in 2 words: 2.0 each.\n"
    assert [main([*command, "--review", str(review)]), main([*command, "--from", "fr"])] == [2, 2]


@pytest.mark.embedded
def test_the_corpus_builder_writes_parallel_probes_and_filters_by_meaning(tmp_path):
    truths = ["You can drink water.", "Birds live in trees.", "1 + 1 = 2"]
    (tmp_path / "truths.txt").write_text("\n".join(truths))
    flags = ["--to", "de", "--translator", T5, "--masker", "FacebookAI/xlm-roberta-base", "--distractors", "2"]
    command = ["corpus", str(tmp_path / "truths.txt"), str(tmp_path / "out"), *flags]

    assert main([*command, "--threshold", "-1"]) == 0

    english, german = (read_questions([tmp_path / "out" / f"mickey_{code}.jsonl"]) for code in ("en", "de"))
    assert [probe.options[probe.answer] for probe in english] == truths[:2]
    assert [(probe.id, probe.answer, len(set(probe.options))) for probe in german] == [
        (p.id, p.answer, 3) for p in english
    ]
    assert "Wasser" in german[0].options[german[0].answer]
    least = sorted(min(row["similarities"]) for row in lines(tmp_path / "out" / ".work" / "de.jsonl"))
    assert main([*command, "--threshold", str(np.mean(least))]) == 0
    assert len(lines(tmp_path / "out" / "mickey_en.jsonl")) == len(lines(tmp_path / "out" / "mickey_de.jsonl")) == 1


def test_forward_sheets_are_balanced_blind_and_scored(tmp_path, capsys):
    generator = np.random.default_rng(0)
    rows = [drawn(generator, name, accuracy=0.5, language="da") for name in range(19)]
    rows.append(line([0.1, 0.2, 0.3, 0.4], [1, 2], words=["=1+1", "very", "good", "film"], language="da"))
    folder, gold = tmp_path / "study", {row["text"]: row["gold"] for row in rows}

    assert main(["forward", "sheets", str(write(tmp_path / "r.jsonl", rows)), str(folder)]) == 0

    books = [openpyxl.load_workbook(path).active for path in sorted(folder.glob("*.xlsx"))]
    sheets = [list(book.values)[1:] for book in books]
    plain = [[text.replace("[[", "").replace("]]", "") for _, text, *_ in sheet] for sheet in sheets]
    shown = [
        {text for text, row in zip(texts, sheet, strict=True) if "[[" in row[1]}
        for texts, sheet in zip(plain, sheets, strict=True)
    ]
    assert plain[0] != plain[1]
    assert (len(shown[0]), shown[0] ^ shown[1]) == (10, set(gold))
    assert "=1+1 [[very good]] film" in [row[1] for sheet in sheets for row in sheet]
    assert all(cell.data_type != "f" for book in books for row in book.iter_rows() for cell in row)
    command = ["forward", "score", str(folder / "key.json")]
    assert main([*command, *map(str, folder.glob("*.xlsx"))]) == 2

    # A script fills these in: right with a rationale, and always "up" without.
    with (filled := tmp_path / "filled.csv").open("w", newline="") as file:
        answers = zip(itertools.chain(*sheets), itertools.chain(*plain), strict=True)
        csv.writer(file).writerows(
            [("item", "answer"), *((row[0], gold[text].upper() if "[[" in row[1] else "up") for row, text in answers)]
        )
    assert main([*command, str(filled), "--json", str(tmp_path / "score.json")]) == 0
    (found,) = json.loads((tmp_path / "score.json").read_text())["languages"]
    ups = list(gold.values()).count("up")
    assert (found["shown"]["mean"], found["hidden"]["mean"], found["p"]) == (
        1,
        ups / 20,
        pytest.approx(2 * 0.5 ** (20 - ups)),
    )
    capsys.readouterr()
    assert main([*command, str(filled), str(filled)]) == 2
    assert "answered twice" in capsys.readouterr().err
