import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from scipy.special import softmax

import whyword
from tests import tiny
from tests.results import write
from whyword.data.examples import Example
from whyword_cli.main import main
from whyword_training import export, hold_out, loop
from whyword_training.finetune import finetune
from whyword_training.mickey import CorpusPlan
from whyword_training.objectives import Losses
from whyword_training.recipe import FULL, LORA

FILLERS = list(itertools.product(["the", "a", "en"], ["film", "plot", "cast", "music"]))
EXAMPLES = [Example(f"{a} {word} {b}", label) for a, b in FILLERS for word, label in [("good", "up"), ("bad", "down")]]
QUICK = {"epochs": 12, "learning_rate": 5e-3, "batch_size": 8}


def base(checkpoints, family):
    return str(checkpoints(family, head=transformers.AutoModelForMaskedLM))


@pytest.mark.parametrize(("family", "flags"), [("bert", []), *((family, ["--lora"]) for family in tiny.FAMILIES)])
def test_a_trained_model_learns_its_word_and_exports_equal_to_torch(checkpoints, tmp_path, family, flags):
    data, trained, bundle = tmp_path / "data.jsonl", tmp_path / "trained", tmp_path / "bundle"
    data.write_text("".join(json.dumps({"text": e.text, "label": e.label}) + "\n" for e in EXAMPLES))
    flags = [*flags, *(f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items())]

    assert main(["train", str(data), str(trained), "--base", base(checkpoints, family), *flags]) == 0
    assert main(["export", str(trained), str(bundle)]) == 0

    for model in (whyword.load(trained), whyword.load(bundle)):
        assert [p.label for p in model.predict([e.text for e in EXAMPLES])] == [e.label for e in EXAMPLES]
    assert (trained / "adapter_model.safetensors").exists() == ("--lora" in flags)


def test_lists_of_labels_train_a_multi_label_model_on_pairs(checkpoints, tmp_path):
    examples = [
        Example(first, tuple(word for word in (first, second) if word != "the"), second)
        for first, second in itertools.product(["good", "the"], ["bad", "the"])
    ]

    finetune(examples * 6, base=base(checkpoints, "bert"), output=tmp_path / "out", recipe=replace(FULL, **QUICK))

    predictions = whyword.load(tmp_path / "out").predict([[e.text, e.text_pair] for e in examples])
    assert [set(p.labels) for p in predictions] == [set(e.label) for e in examples]


@pytest.mark.parametrize("recipe", [FULL, LORA])
def test_an_interrupted_run_resumes_to_the_weights_of_an_undisturbed_one(checkpoints, tmp_path, monkeypatch, recipe):
    options = {"base": base(checkpoints, "bert"), "recipe": replace(recipe, epochs=3, batch_size=8)}
    finetune(EXAMPLES, output=tmp_path / "whole", **options)
    steps, clip = itertools.count(1), torch.nn.utils.clip_grad_norm_

    def clip_or_interrupt(*args):
        if next(steps) == 6:
            raise KeyboardInterrupt
        return clip(*args)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", clip_or_interrupt)
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(loop, "_WORK_PER_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        finetune(EXAMPLES, output=tmp_path / "resumed", **options)
    with pytest.raises(whyword.UnsupportedModel, match="still being trained"):
        whyword.load(tmp_path / "resumed")
    with pytest.raises(whyword.InvalidInput, match="differs in examples"):
        finetune(EXAMPLES[2:], output=tmp_path / "resumed", **options)
    for _ in range(2):
        finetune(EXAMPLES, output=tmp_path / "resumed", **options)

    whole, resumed = (load_file(next((tmp_path / name).glob("*.safetensors"))) for name in ("whole", "resumed"))
    assert next(steps) == 9 + 2  # The nine steps, and the interrupted one again.
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


@pytest.mark.parametrize(("max_tokens", "cut"), [(None, 1), (256, 2)])
def test_training_cuts_at_the_models_window_and_counts_what_it_cut(checkpoints, tmp_path, caplog, max_tokens, cut):
    examples = [Example("good " * 300, "up"), Example("bad " * 600, "down"), Example("bad", "down")]
    folder = checkpoints("bert", head=transformers.AutoModelForMaskedLM, window=512)

    finetune(examples, base=str(folder), output=tmp_path / "out", recipe=replace(FULL, max_tokens=max_tokens))

    record = json.loads((tmp_path / "out" / "training.json").read_text())
    assert (record["window"], record["examples_cut"]) == (max_tokens or 512, cut)
    assert f"{cut} of 3 texts are longer than {max_tokens or 512} tokens" in caplog.text


def test_a_batch_that_runs_in_parts_has_the_gradient_of_the_whole():
    weight, values = torch.tensor(2.0, requires_grad=True), torch.arange(5.0)
    examples = Losses([100] * 5, lambda batch: (weight * values[batch]).mean())

    loss = loop._accumulate_gradients(examples, [0, 1, 2, 3, 4], most_tokens=200)

    assert (loss, weight.grad.item()) == pytest.approx((4, 2))


@pytest.mark.parametrize(("names", "order"), [(["down", "up"], ["up", "down"]), (["Down", "Up"], ["Up", "Down"])])
def test_training_on_from_a_classifier_keeps_its_order_of_labels(checkpoints, tmp_path, names, order):
    folder, texts = checkpoints("bert", labels=("up", "down")), [(example.text,) for example in EXAMPLES]
    examples = [Example(text, names[place % 2]) for place, (text,) in enumerate(texts)]

    finetune(examples, base=str(folder), output=tmp_path / "out", recipe=replace(FULL, learning_rate=1e-9))

    model = whyword.load(tmp_path / "out")
    assert model.labels == order
    np.testing.assert_allclose(tiny.probabilities(model, texts), tiny.stock_probabilities(folder, texts), atol=1e-4)


def test_a_head_for_other_labels_is_not_passed_off_as_one_for_the_new(checkpoints, tmp_path):
    folder = checkpoints("bert", labels=("spam", "ham"), initializer_range=1.0)

    finetune(EXAMPLES, base=str(folder), output=tmp_path / "out", recipe=replace(FULL, learning_rate=1e-9))

    texts = [(example.text,) for example in EXAMPLES]
    assert tiny.stock_probabilities(folder, texts).max() > 0.9
    assert tiny.probabilities(whyword.load(tmp_path / "out"), texts).max() < 0.7


def test_held_out_rows_are_not_trained_on_and_give_the_reported_accuracy(checkpoints, tmp_path, monkeypatch, capsys):
    examples = [*EXAMPLES, *(Example(f"{example.text} today", "down") for example in EXAMPLES)] * 2
    data = write(tmp_path / "data.jsonl", [{"text": example.text, "label": example.label} for example in examples])
    trained_on, step = set(), loop._accumulate_gradients
    monkeypatch.setattr(loop, "_accumulate_gradients", lambda *args: trained_on.update(args[1]) or step(*args))

    assert (
        main(["train", str(data), str(tmp_path / "out"), "--base", base(checkpoints, "bert"), "--hold-out=0.25"]) == 0
    )

    held = [example for index, example in enumerate(examples) if index not in trained_on]
    predictions = whyword.load(tmp_path / "out").predict([example.text for example in held])
    accuracy = np.mean(
        [prediction.label == example.label for prediction, example in zip(predictions, held, strict=True)]
    )
    assert not {example.text for example in held} & {examples[index].text for index in trained_on}
    assert f"Accuracy: {accuracy:.1%} on the 24 examples" in capsys.readouterr().err


def test_training_refuses_what_it_cannot_do_and_overwrites_nothing(checkpoints, tmp_path):
    options = {"base": base(checkpoints, "bert"), "recipe": FULL, "output": tmp_path}
    (tmp_path / "mine.txt").write_text("mine")

    with pytest.raises(whyword.InvalidInput, match="in the way"):
        finetune(EXAMPLES, **options)
    with pytest.raises(whyword.InvalidInput, match="at least two labels"):
        finetune(EXAMPLES[::2], **options)
    with pytest.raises(whyword.InvalidInput, match="epochs: must be above 0"):
        replace(FULL, epochs=0)
    if not torch.cuda.is_available():
        with pytest.raises(whyword.DeviceUnavailable):
            finetune(EXAMPLES, **options, device="cuda")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


@pytest.mark.parametrize(
    ("field", "make"),
    [
        ("seed", lambda: replace(FULL, seed=-1)),
        ("max_tokens", lambda: replace(FULL, max_tokens=4)),
        ("hold_out", lambda: hold_out.choose(["good", "bad"], 0.01, seed=0)),
        ("distractors", lambda: CorpusPlan(distractors=0)),
        ("ranks", lambda: CorpusPlan(ranks=(5, 4))),
        ("threshold", lambda: CorpusPlan(threshold=2)),
    ],
)
def test_a_wrong_setting_is_refused_with_its_field(field, make):
    with pytest.raises(whyword.InvalidInput) as refusal:
        make()

    assert refusal.value.field == field


def test_export_fails_and_leaves_nothing_when_onnx_and_torch_disagree(checkpoints, tmp_path, monkeypatch):
    monkeypatch.setattr("whyword.bundles.graphs.lanes._BIAS_OF_UNSEEN_KEYS", -3.0)  # Rows now leak into each other.

    with pytest.raises(whyword.UnsupportedModel, match="ONNX and torch disagree"):
        export.export(checkpoints("bert"), tmp_path / "bundle")

    assert list(tmp_path.iterdir()) == []


def test_export_refuses_a_missing_head_and_runs_no_code_from_a_model(checkpoints, tmp_path):
    with pytest.raises(whyword.InvalidInput, match="no classification head"):
        export.export(checkpoints("bert", head=transformers.AutoModel), tmp_path / "bundle")

    folder = shutil.copytree(checkpoints("bert"), tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(whyword.UnsupportedModel, match="no code from a model"):
        export.export(folder, tmp_path / "bundle")
    assert not (tmp_path / "ran").exists()


def test_another_architecture_is_exported_by_itself_and_runs_padded(checkpoints, capsys):
    folder, texts = checkpoints("electra", embedding_size=16), ["good", "a warm, funny film", ["good film", "bad plot"]]

    assert main(["explain", "a warm film", "--model", str(folder), "--method", "lime", "--json"]) == 0

    assert len(json.loads(capsys.readouterr().out)["words"]) == 3
    model = whyword.load(folder)
    expected = softmax(tiny.torch_logits(folder, [(t,) if isinstance(t, str) else t for t in texts]), axis=1)
    np.testing.assert_allclose([[*p.probabilities.values()] for p in model.predict(texts)], expected, atol=1e-5)
    with pytest.raises(whyword.InvalidInput, match=r"electra has no lrp, .*; use auto, lime, shap, shapley"):
        model.explain("good", method="lrp")
    assert b"site-packages" not in (model.location.bundle / "model.onnx").read_bytes()


def test_ratings_are_not_trained_as_classes(checkpoints, tmp_path):
    ratings = [Example("good film", "4.5"), Example("bad film", "1"), Example("a film", "2,5")]

    with pytest.raises(whyword.InvalidInput, match="not regression models"):
        finetune(ratings, base=base(checkpoints, "bert"), output=tmp_path / "out", recipe=FULL)
