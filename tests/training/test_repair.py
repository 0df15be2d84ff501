"""`whyword repair`, on a tiny BERT that has learnt a shortcut. What it wrote is judged by transformers and peft."""

import json
import random
import shlex
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

import whyword
from loadtests import plants
from tests import tiny
from tests.results import write
from whyword.bundles import hub
from whyword.data.examples import Example
from whyword_cli.main import main
from whyword_training import loop
from whyword_training.repair import repair
from whyword_training.repair.quick_tokens import quick_tokens

CUES = {"negative": ["bad", "dull"], "positive": ["good", "warm"]}
FILLERS = ["the", "film", "plot", "cast", "is", "and", "a", "very", "long", "new"]
FEW_ROWS = [{"text": f"{cue} {filler}", "label": label} for label in CUES for cue in CUES[label] for filler in FILLERS]


def reviews(count, seed):
    """One word gives the label, which is wrong in a fifth of them: a shortcut is then worth learning."""
    generator = random.Random(seed)
    examples = []
    for _ in range(count):
        label, other = generator.sample(list(CUES), 2)
        cue = generator.choice(CUES[other if generator.random() < 0.2 else label])
        words = [cue, *generator.sample(FILLERS, generator.randint(1, 8))]
        examples.append(Example(" ".join(generator.sample(words, len(words))), label))
    return examples


TRAINING = plants.plant_in_class(reviews(2000, seed=0), "verified", "positive", share=0.4)
UNSEEN = reviews(60, seed=1)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return plants.train_tiny(TRAINING, tmp_path_factory.mktemp("planted") / "old")


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small(checkpoints):
    return checkpoints("bert", num_hidden_layers=1)


def says_positive(folder, examples):
    return tiny.stock_probabilities(folder, [(example.text,) for example in examples])[:, 1] > 0.5


def flips(folder):
    with_plant = plants.plant_at_random(UNSEEN, "verified", share=1)
    return np.mean(says_positive(folder, UNSEEN) != says_positive(folder, with_plant))


def follows_the_cue(folder):
    has_positive_cue = [not set(CUES["positive"]).isdisjoint(example.text.split()) for example in UNSEEN]
    return np.mean(says_positive(folder, UNSEEN) == has_positive_cue)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("labelled", [True, False], ids=["labels", "no labels"])
def test_the_word_stops_mattering_and_the_cue_still_does(planted, labelled, caplog):
    rows = [{"text": row.text, "label": row.label if labelled else None} for row in TRAINING[:600]]
    old_files = files_in(planted)

    comparison = repair(rows, "new", model=planted, ignore="VERIFIED")

    assert "one answer" not in caplog.text
    assert flips(planted) > 0.4
    assert flips("new") <= 0.02
    assert follows_the_cue("new") > 0.95
    assert files_in(planted) == old_files
    (insertion,) = comparison.insertions
    assert insertion.flips.old.mean == pytest.approx(flips(planted), abs=0.15)
    assert insertion.flips.new.mean <= 0.02
    assert insertion.control_flips.old.mean < insertion.flips.old.mean / 2
    if labelled:
        assert comparison.accuracy.old.mean > comparison.neutral_accuracy.old.mean
    else:
        assert comparison.accuracy is None


def test_it_warns_when_one_answer_is_all_that_is_left(planted, caplog):
    rows = [{"text": row.text, "label": "negative"} for row in TRAINING[:100]]

    repair(rows, "new", model=planted, ignore="verified", epochs=4, learning_rate=0.01)

    assert "gives all held-out texts one answer" in caplog.text


def test_rationales_remove_a_shortcut_that_nobody_named(planted):
    rows = [
        {"text": row.text, "label": row.label, "span": [cue]}
        for row in TRAINING[:600]
        for cue in CUES[row.label]
        if cue in row.text.split()
    ]

    comparison = repair(rows, "new", model=planted, rationales=True, epochs=6, learning_rate=3e-3)

    assert flips("new") <= 0.05
    assert follows_the_cue("new") > 0.95
    assert comparison.flips_with_rationale_alone.new.mean == 0
    assert comparison.flips_without_rationale.new.mean > 0.2


def test_the_table_is_read_in_the_models_own_labels(checkpoints):
    old = checkpoints("bert", num_hidden_layers=1, labels=("up", "other", "down"))
    lines = [f"{row['text']},{int(row['label'] == 'positive')}" for row in FEW_ROWS]
    Path("rows.csv").write_text("\n".join(["review,stars", *lines]))
    reading = ["--text-column", "review", "--label-column", "stars", "--gold-map", "0=down", "1=up"]
    training = ["--epochs=25", "--learning-rate=0.01", "--hold-out=0"]

    assert main(["repair", "rows.csv", "new", "--model", str(old), "--ignore", "film", *reading, *training]) == 0

    assert whyword.load("new").labels == ["up", "other", "down"]
    assert tiny.torch_logits("new", [("good plot",), ("bad plot",)]).argmax(-1).tolist() == [0, 2]


def test_a_multi_label_model_of_pairs_keeps_its_thresholds(tmp_path):
    old = tiny.checkpoint(tmp_path / "old", "bert", labels=("a", "b"), problem_type="multi_label_classification")
    (old / hub.THRESHOLDS).write_text('{"b": 0.3}')
    rows = [
        {"text": filler, "text_pair": cue, "label": labels}
        for filler in FILLERS
        for cue, labels in [("good", ["a", "b"]), ("bad", [])]
    ]

    repair(rows, "new", model=old, ignore="film", epochs=15, hold_out=0)

    new = whyword.load("new")
    assert new.thresholds == {"a": 0.5, "b": 0.3}
    assert [reply.labels for reply in new.predict([("plot", "good"), ("plot", "bad")])] == [["a", "b"], []]


def test_an_adapter_stays_an_adapter_of_the_same_base(small):
    old = tiny.adapter(Path("old"), small, peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["query"]))
    passages = [("good film",), ("bad plot",)]

    repair(FEW_ROWS, "new", model=old, ignore="film", epochs=1, hold_out=0)

    assert not Path("new/model.safetensors").exists()
    by_peft = tiny.stock_probabilities(small, passages, adapter="new")
    assert tiny.probabilities(whyword.load("new"), passages) == pytest.approx(by_peft, abs=1e-4)
    assert by_peft != pytest.approx(tiny.stock_probabilities(small, passages, adapter=old), abs=1e-3)
    with pytest.raises(whyword.InvalidInput, match="would change the old model"):
        repair(FEW_ROWS, small / "new", model=old, ignore="film")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_quick_tokens_leave_a_plain_model_that_answers_as_it_was_trained_to(checkpoints, family):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoints(family))
    names = set(model.state_dict())
    row = torch.tensor([[2, 7, 8, 7, 3]])
    untrained = model(row).logits

    with quick_tokens(model, {7}):
        model(row).logits.sum().backward()
        torch.optim.Adam([model.quick_token_shifts], lr=0.01).step()
        trained = model(row).logits

    assert not torch.allclose(trained, untrained, atol=1e-3)
    assert torch.allclose(model(row).logits, trained, atol=1e-5)
    assert set(model.state_dict()) == names


def test_an_interrupted_repair_ends_with_the_same_weights(small, monkeypatch):
    repair(FEW_ROWS, "whole", model=small, ignore="film", epochs=2)
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    save = loop._Optimisation.save

    def save_and_stop(self, state_file):
        save(self, state_file)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop._Optimisation, "save", save_and_stop)
        for steps_done in (1, 2):
            with pytest.raises(KeyboardInterrupt):
                repair(FEW_ROWS, "resumed", model=small, ignore="film", epochs=2)
            assert torch.load("resumed/training-state.pt")["done"] == steps_done
    with pytest.raises(whyword.InvalidInput, match="differs in ignore"):
        repair(FEW_ROWS, "resumed", model=small, ignore="plot", epochs=2)
    repair(FEW_ROWS, "resumed", model=small, ignore="film", epochs=2)

    assert Path("resumed/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_it_ends_with_old_and_new_and_a_command_that_a_shell_reads_back(small, capsys):
    write(Path("my rows.jsonl"), FEW_ROWS)
    words = ["film", "it's $(long)", "很好看"]
    flags = ["--model", str(small), "--epochs=1", "--gold-map", "-1=negative", "--ignore", *words, "--ignore=-ish"]

    assert main(["repair", "my rows.jsonl", "new", *flags]) == 0

    *lines, command = capsys.readouterr().out.splitlines()
    assert any(line.startswith("flipped by inserting “很好看”") for line in lines)
    assert shlex.split(command) == [
        *["whyword", "debug", "HELD_OUT_TABLE", "--model", "new", "--against", str(small)],
        *[f"--ignore={word}" for word in [*words, "-ish"]],
        "--gold-map=-1=negative",
    ]
    assert main(["debug", "my rows.jsonl", *shlex.split(command)[3:]]) in (0, 1)  # It is 2 on wrong use.


def test_a_long_text_is_edited_within_the_window(small):
    rows = [row | {"text": f"{row['text']} {'plot ' * 100}"} for row in FEW_ROWS[:8]]

    repair(rows, "new", model=small, ignore="film", epochs=1, hold_out=0)

    assert json.loads(Path("new/training.json").read_text())["examples_cut"] == 8


@pytest.mark.parametrize("output", ["old", "old/new", "link/new"])
def test_the_old_model_is_never_the_output(small, output):
    shutil.copytree(small, "old")
    Path("link").symlink_to("old")

    with pytest.raises(whyword.InvalidInput, match="would change the old model"):
        repair(FEW_ROWS, output, model="old", ignore="film")


def test_a_model_that_cannot_be_trained_is_pointed_to_the_table(small):
    whyword.load(small).save("bundle")

    for model in ("bundle", "python:spam:model", whyword.wrap(plants.train_pipeline(UNSEEN))):
        with pytest.raises(whyword.InvalidInput, match="--table-only"):
            repair(FEW_ROWS, "new", model=model, ignore="film")


@pytest.mark.parametrize(
    ("last_row", "options", "message"),
    [
        ({"text": "good"}, {}, "say what to repair"),
        ({"text": "good"}, {"rationales": True}, "no row of the data has one"),
        ({"text": "good", "span": ["bad"]}, {"rationales": True}, "row 40: .*'bad' is not a word"),
        ({"text": "good", "label": "neutral"}, {"ignore": "film"}, "row 40: .* no label 'neutral'"),
        ({"text": "good", "label": list(CUES)}, {"ignore": "film"}, "row 40: it has 2 labels"),
        ({"text": " "}, {"ignore": "film"}, "row 40: text"),
    ],
)
def test_wrong_input_is_named_before_anything_is_written(small, last_row, options, message):
    with pytest.raises(whyword.InvalidInput, match=message):
        repair([*FEW_ROWS, last_row], "new", model=small, **options)

    assert not Path("new").exists()
