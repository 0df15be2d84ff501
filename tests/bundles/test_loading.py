import os
import shlex
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from scipy.special import expit, softmax

import whyword
from tests import tiny
from tests.tiny import edit
from whyword.bundles import hub
from whyword_cli.main import main

TEXTS = ["A Warm, funny film.", "Det var ikke sjovt"]


def probabilities(model, texts=TEXTS):
    return np.array([list(prediction.probabilities.values()) for prediction in model.predict(texts)])


def expected(folder, texts=TEXTS):
    return tiny.torch_logits(folder, [(text,) if isinstance(text, str) else text for text in texts])


@pytest.fixture
def copy(checkpoints, tmp_path):
    return lambda *args, **options: shutil.copytree(checkpoints(*args, **options), tmp_path / "copy")


def test_many_classes_and_pairs(checkpoints):
    folder, pairs = checkpoints("bert", labels=("a", "b", "c")), [["a warm film", "a dull plot"], "good"]
    model = whyword.load(folder)

    result = model.explain(
        "a warm film", text_pair="a dull plot", label="c", method="shap", rationale={"span": ["dull"]}
    )

    np.testing.assert_allclose(probabilities(model, pairs), softmax(expected(folder, pairs), axis=1), atol=1e-5)
    assert [(word.segment, word.start) for word in result.words] == [(0, 0), (0, 2), (0, 7), (1, 0), (1, 2), (1, 7)]
    assert result.rationale.span == [4]
    assert result.base_value + sum(w.score for w in result.words) == pytest.approx(probabilities(model, pairs)[0, 2])


@pytest.mark.parametrize(
    "options", [{"labels": ("a", "b", "c"), "problem_type": "multi_label_classification"}, {"labels": ("relevant",)}]
)
def test_each_label_of_a_multi_label_model_has_a_sigmoid(checkpoints, options):
    folder = checkpoints("distilbert", **options)
    model, truth = whyword.load(folder), expit(expected(folder))

    np.testing.assert_allclose(probabilities(model), truth, atol=1e-5)
    assert model.predict(TEXTS)[0].labels == [
        label for label, p in zip(model.labels, truth[0], strict=True) if p >= 0.5
    ]


@pytest.mark.parametrize("head", ["MaskedLM", "MultipleChoice"])
def test_a_checkpoint_without_a_classification_head_loads_and_is_refused_by_name(checkpoints, head):
    model = whyword.load(checkpoints("bert", head=getattr(transformers, f"AutoModelFor{head}")))

    for verb in (model.predict, model.explain):
        with pytest.raises(whyword.InvalidInput, match="weights of bert hold no classification head") as refusal:
            verb("good")
        assert refusal.value.code == "missing_head"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sharded_weights_of_half_precision(copy, dtype):
    folder = copy()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype)
    model.save_pretrained(shards := folder.with_name("shards"), max_shard_size="20KB")
    tiny.tokenizer("xlm-roberta").save_pretrained(shards)

    assert len(list(shards.glob("*.safetensors"))) > 1
    np.testing.assert_allclose(probabilities(whyword.load(shards)), softmax(expected(shards), axis=1), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_tokenizer_saved_as_vocabulary_files(copy, checkpoints, family):
    folder = copy(family)
    tiny.tokenizer(family).backend_tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()

    truth = softmax(expected(checkpoints(family)), axis=1)
    np.testing.assert_allclose(probabilities(whyword.load(folder)), truth, atol=1e-5)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_checkpoint_that_names_no_tokenizer_class_gets_its_familys(copy, family):
    folder = copy(family)
    edit(folder / "tokenizer_config.json", tokenizer_class=...)

    np.testing.assert_allclose(probabilities(whyword.load(folder)), softmax(expected(folder), axis=1), atol=1e-5)


def test_a_changed_checkpoint_is_not_answered_from_the_cache(copy):
    before = whyword.load(folder := copy("bert"))
    weights = load_file(folder / "model.safetensors")
    weights["classifier.bias"][0] += 1
    save_file(weights, folder / "model.safetensors")

    after = whyword.load(folder)

    assert (probabilities(after)[:, 0] > probabilities(before)[:, 0]).all()
    assert after.info().fingerprint != before.info().fingerprint


def pickled(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def with_nan(folder):
    weights = load_file(folder / "model.safetensors")
    weights["pooler.dense.bias" if "pooler.dense.bias" in weights else "bert.pooler.dense.bias"][0] = torch.nan
    save_file(weights, folder / "model.safetensors")


def with_integers(folder):
    weights = load_file(folder / "model.safetensors")
    weights["classifier.weight"] = (weights["classifier.weight"] * 100).to(torch.int8)
    save_file(weights, folder / "model.safetensors")


def with_extra_layer(folder):
    save_file(load_file(folder / "model.safetensors") | {"lstm.weight": torch.ones(2)}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (pickled, "no safetensors weights"),
        (with_nan, "NaN"),
        (lambda folder: os.truncate(folder / "model.safetensors", 5000), "not a whole safetensors file"),
        (lambda folder: (folder / "config.json").unlink(), "config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is not JSON"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "holds no tokenizer"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "cannot read the tokenizer"),
        (lambda folder: edit(folder / "config.json", num_hidden_layers=4), "lacks the weight encoder.layer.3"),
        (lambda folder: edit(folder / "config.json", num_attention_heads="4"), "num_attention_heads"),
        (lambda folder: edit(folder / "config.json", hidden_size=64), "width"),
        (lambda folder: edit(folder / "config.json", id2label={"0": "a", "1": "a"}), "one distinct name each"),
        (lambda folder: edit(folder / "config.json", id2label={"a": 0, "b": 1}), "one distinct name each"),
        (lambda folder: edit(folder / "config.json", num_hidden_layers=2), r"weight bert\.encoder\.layer\.2"),
        (lambda folder: edit(folder / "config.json", architectures=["MeanPooledBert"]), "class MeanPooledBert"),
        (lambda folder: edit(folder / "config.json", auto_map={"AutoModel": "own.Model"}), r"own\.Model"),
        (lambda folder: edit(folder / "config.json", quantization_config={"bits": 4}), "quantised"),
        (lambda folder: edit(folder / "config.json", position_embedding_type="relative_key"), "relative_key"),
        (with_integers, "quantised to I8"),
        (with_extra_layer, r"weight lstm\.weight"),
    ],
)
def test_a_checkpoint_that_cannot_run_is_refused_with_its_cause(copy, damage, cause):
    damage(folder := copy("bert"))

    with pytest.raises(whyword.UnsupportedModel, match=cause):
        whyword.load(folder)


def test_a_bundle_needs_nothing_else_and_names_a_format_that_it_cannot_read(model, tmp_path):
    folder = shutil.copytree(model.location.bundle, tmp_path / "moved")

    assert (probabilities(whyword.load(folder)) == probabilities(model)).all()
    os.truncate(folder / "weights.bin", 1000)
    with pytest.raises(whyword.UnsupportedModel, match=r"damaged: weights\.bin"):
        whyword.load(folder)
    edit(folder / "whyword.json", format=99)
    with pytest.raises(whyword.UnsupportedModel, match="format 99"):
        whyword.load(folder)


def test_a_manifest_with_labels_must_name_its_head(model, tmp_path):
    folder = shutil.copytree(model.location.bundle, tmp_path / "moved")
    edit(folder / "whyword.json", head=...)

    with pytest.raises(whyword.UnsupportedModel, match=r"whyword\.json: labels: the head classify"):
        whyword.load(folder)


@pytest.mark.parametrize("name", ["./nowhere", "not a/hub/id", __file__])
def test_a_name_that_is_no_model_is_not_found(name):
    with pytest.raises(whyword.ModelNotFound):
        whyword.load(name)


def test_a_damaged_bundle_is_refused_and_a_damaged_cached_one_is_built_again(copy, tmp_path):
    model = whyword.load(folder := copy("bert"))
    truth = probabilities(model)
    model.save(tmp_path / "saved")
    whyword.load(tmp_path / "saved")
    for file in (tmp_path / "saved" / "weights.bin", model.location.bundle / "weights.bin"):
        before, content = file.stat(), bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(whyword.UnsupportedModel, match=r"damaged: weights\.bin"):
        whyword.load(tmp_path / "saved")
    assert (probabilities(whyword.load(folder)) == truth).all()
    assert (model.location.bundle / "weights.bin").read_bytes() != content


def test_the_command_in_the_refusal_of_a_pickle_works_as_quoted(copy, tmp_path, monkeypatch):
    folder = copy("bert").rename(tmp_path / "my model")
    truth = softmax(expected(folder), axis=1)
    pickled(folder)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(whyword.UnsupportedModel) as refusal:
        whyword.load(folder)

    assert main(shlex.split(refusal.value.message.split("`")[1])[1:]) == 0

    np.testing.assert_allclose(probabilities(whyword.load("my model-bundle")), truth, atol=1e-5)


def test_without_torch_a_model_that_needs_it_is_refused_with_the_setting_and_a_command(copy, tmp_path, monkeypatch):
    edit((folder := copy("bert")) / "config.json", hidden_act="relu")
    monkeypatch.setattr("whyword.bundles.store.has_torch", lambda: False)

    with pytest.raises(whyword.UnsupportedModel, match=f"activation 'relu'.*`whyword export {folder} copy") as refusal:
        whyword.load(folder)

    assert refusal.value.code == "needs_export"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(OSError(28, "No space left on device"), "free some space"), (TimeoutError("slow"), "cannot download")],
)
def test_a_failed_download_names_its_cause(monkeypatch, fault, cause):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail)

    with pytest.raises(whyword.StorageError, match=cause):
        hub.fetch("someone/other")


FIRST_USE = """
import os, resource, signal, sys, time
import whyword
from whyword.bundles import architecture

build = architecture.build_lrp  # It runs when the weights are written, and the manifest is not.
def disturbed(*args, **options):
    print("building", flush=True)
    {fault}
    build(*args, **options)
architecture.build_lrp = disturbed
print(whyword.load(sys.argv[1]).predict("good")[0].label, "torch" in sys.modules or "transformers" in sys.modules)
"""


@pytest.fixture
def first_use(checkpoints, tmp_path):
    def start(fault="pass"):
        command = [sys.executable, "-c", FIRST_USE.format(fault=fault), checkpoints()]
        environment = os.environ | {"WHYWORD_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return start


def test_first_use_survives_a_kill_and_a_full_disk_and_needs_no_torch(first_use, model, tmp_path):
    killed = first_use("os.kill(os.getpid(), signal.SIGKILL)")
    killed.communicate()
    full, _ = first_use("resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))").communicate()

    assert killed.returncode == -signal.SIGKILL
    assert "StorageError: cannot write" in full
    assert not any(path.is_dir() for path in (tmp_path / "bundles").iterdir())
    assert first_use().communicate()[0].split() == ["building", model.predict("good")[0].label, "False"]


def test_of_two_first_uses_at_once_one_builds_and_both_succeed(first_use):
    processes = [first_use("time.sleep(2)") for _ in range(2)]

    outputs = [process.communicate()[0] for process in processes]

    assert [process.returncode for process in processes] == [0, 0]
    assert "".join(outputs).count("building") == 1


def test_a_warm_start_imports_nothing_that_only_converting_or_a_method_needs(model):
    slow = "{'onnx', 'scipy', 'ml_dtypes', 'huggingface_hub', 'torch'}"
    script = f"import sys, whyword; whyword.load(sys.argv[1]).predict('good'); print({slow} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script, model.location.source], text=True) == "set()\n"


def test_importing_the_library_loads_no_engine():
    script = "import sys, whyword; whyword.rbo_ext('ab', 'ba'); print({'numpy', 'onnxruntime'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
