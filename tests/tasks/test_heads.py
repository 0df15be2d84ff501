"""Multiple choice and pseudo-log-likelihood, against transformers."""

import json
import shutil

import httpx
import numpy as np
import pytest
import torch
import transformers
from scipy.special import softmax

import whyword
from tests import tiny
from tests.batches import lines
from tests.results import write
from whyword.data.corpora.questions import Question
from whyword.evaluation.answers import hit
from whyword_cli.main import main
from whyword_client import Client
from whyword_training.moses import from_moses

QUESTION, OPTIONS = "Is the plot dull, or great?", ["bad", "a warm film", "good music"]
STATEMENTS = ["A warm, engaging film.", "En varm film", "这部电影很好看"]


def torch_choice(folder, question, options):
    model = transformers.AutoModelForMultipleChoice.from_pretrained(folder).eval()
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        [question] * len(options), options, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        return model(**{name: values[None] for name, values in inputs.items()}).logits[0].numpy()


def torch_terms(folder, text, *, whole_words=False):
    """A plain loop, with one masked copy at a time."""
    model = transformers.AutoModelForMaskedLM.from_pretrained(folder).eval()
    words = transformers.AutoTokenizer.from_pretrained(folder)
    encoded, terms = words(text, return_tensors="pt"), []
    ids = encoded["input_ids"]
    for at in range(1, ids.shape[1] - 1):
        masked = ids.clone()
        masked[0, at] = words.mask_token_id
        for later in range(at, ids.shape[1] - 1) if whole_words else ():
            if encoded.word_ids()[later] == encoded.word_ids()[at]:
                masked[0, later] = words.mask_token_id
        with torch.no_grad():
            terms.append(model(input_ids=masked).logits[0, at].log_softmax(-1)[ids[0, at]].item())
    return terms


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_choose_and_probe_equal_transformers(heads, family):
    chooser, masker = heads("choice", family), heads("mask", family)

    for question in (QUESTION, ""):
        choice = whyword.load(chooser).choose(question, OPTIONS)
        expected = softmax(torch_choice(chooser, question, OPTIONS))
        assert (choice.index, choice.probabilities) == (expected.argmax(), pytest.approx(expected, abs=1e-5))
    found = whyword.load(masker).probe(STATEMENTS).statements
    expected = [sum(torch_terms(masker, text)) for text in STATEMENTS]
    assert [each.log_likelihood for each in found] == pytest.approx(expected, abs=1e-3)
    assert [each.rank for each in found] == [sorted(expected, reverse=True).index(value) + 1 for value in expected]
    for each in found:
        assert sum(word.log_likelihood for word in each.words) == pytest.approx(each.log_likelihood)


def test_the_rest_of_a_word_is_masked_on_request_and_untied_weights_are_used(heads):
    folder, text = heads("mask", "bert", tie_word_embeddings=False), "engaging ending"
    plain, whole = (torch_terms(folder, text, whole_words=flag) for flag in (False, True))

    (found,) = whyword.load(folder).probe([text], masking="word").statements

    assert abs(sum(plain) - sum(whole)) > 0.01
    assert [word.log_likelihood for word in found.words] == pytest.approx([sum(whole[:4]), sum(whole[4:])], abs=1e-3)


@pytest.mark.embedded
def test_xlmr_probes_with_no_training_and_the_shipped_adapter_answers(embedded):
    truth, nonsense = embedded("xlmr").probe(["You can drink water.", "You can drink stones."]).statements
    options = ["oven", "refrigerator", "bookshelf", "garden"]

    assert (truth.rank, nonsense.rank) == (1, 2)
    assert min(nonsense.words, key=lambda word: word.log_likelihood).text == "stones"
    assert embedded("xlmr-commonsense").choose("Where would you keep milk so that it stays cold?", options).index == 1


@pytest.mark.parametrize("method", ["shap", "shapley", "lime", "lrp", "ig"])
def test_a_choice_is_explained_by_the_questions_words(heads, method):
    model = whyword.load(heads("choice"))
    choice = model.choose(QUESTION, OPTIONS)

    result = model.explain(QUESTION, options=OPTIONS, method=method, rationale={"span": ["dull"], "rank": ["dull"]})

    assert result.label == OPTIONS[choice.index]
    assert [*result.prediction.probabilities.values()] == pytest.approx(choice.probabilities, abs=1e-5)
    assert [word.text for word in result.words] == ["Is", "the", "plot", "dull", ",", "or", "great", "?"]
    assert result.agreement.roc_auc == pytest.approx(1 - (result.words[3].rank - 1) / 7)
    if method in ("shap", "shapley"):
        assert result.base_value == pytest.approx(
            softmax(torch_choice(heads("choice"), "", OPTIONS))[choice.index], abs=1e-5
        )
        assert result.base_value + sum(word.score for word in result.words) == pytest.approx(max(choice.probabilities))


def test_lrp_of_a_choice_is_the_margin_of_the_pairs_own_relevances(heads, tmp_path):
    """BERT's heads for the two tasks have the same weights, and a classifier's lrp is tested against autograd."""
    folder = shutil.copytree(heads("choice", "bert"), tmp_path / "scorer")
    config = json.loads((folder / "config.json").read_text()) | {"id2label": {"0": "score"}, "label2id": {"score": 0}}
    (folder / "config.json").write_text(json.dumps(config | {"architectures": ["BertForSequenceClassification"]}))
    pairs = [whyword.load(folder).explain(QUESTION, text_pair=option, method="lrp") for option in OPTIONS]
    own = np.array([[word.score for word in pair.words if word.segment == 0] for pair in pairs])

    result = whyword.load(heads("choice", "bert")).explain(QUESTION, options=OPTIONS, method="lrp", label=OPTIONS[1])

    assert [word.score for word in result.words] == pytest.approx(own[1] - (own[0] + own[2]) / 2, abs=1e-5)


def test_a_long_question_is_cut_once_for_all_options_and_equal_options_stay_apart(heads):
    model, question, options = whyword.load(heads("choice")), "good film " * 60, ["bad", "bad", "a warm film " * 4]

    choice = model.choose(question, options, long_text="cut")
    result = model.explain(question, options=options, method="lrp", long_text="cut")

    seen = question[: max(word.end for word in result.words if word.score is not None)]
    assert choice.probabilities == pytest.approx(softmax(torch_choice(heads("choice"), seen, options)), abs=1e-5)
    assert [warning.code for warning in (*choice.warnings, *result.warnings)] == ["truncated"] * 2
    assert list(result.prediction.probabilities)[:2] == ["bad", "bad (2)"]


def test_wrong_use_is_refused_by_name(heads, model):
    chooser, masker = whyword.load(heads("choice")), whyword.load(heads("mask"))
    for call, cause in [
        (lambda: model.choose("q", OPTIONS), "no multiple-choice head"),
        (lambda: model.explain("q", options=OPTIONS), "no multiple-choice head"),
        (lambda: chooser.probe(["a"]), "no masked-language-model head"),
        (lambda: chooser.explain("q"), "explain with options"),
        (lambda: masker.predict("a"), "no classification head"),
        (lambda: chooser.choose("q", ["a"]), "options: .*at least 2"),
        (lambda: chooser.choose("q", "ab"), "options: "),
        (lambda: chooser.choose("q", ["a", " "]), r"options\[1\]: the text is blank"),
        (lambda: chooser.explain("q", options=OPTIONS, text_pair="p"), "leave text_pair out"),
        (lambda: chooser.explain("q", options=OPTIONS, label="other"), "has no 'other'"),
        (lambda: masker.probe(["a", ""]), r"statements\[1\]: the text is blank"),
        (lambda: masker.probe(["good " * 70]), "longer than the model's 64 tokens"),
        (lambda: masker.probe(["good " * 50], timeout=1e-6), "need about"),
    ]:
        with pytest.raises(whyword.InvalidInput, match=cause):
            call()


@pytest.mark.parametrize("protocol", ["url", "grpc_url"])
def test_the_service_sends_each_verb_to_a_model_that_has_it(heads_server, heads, protocol):
    chooser, masker = whyword.load(heads("choice")), whyword.load(heads("mask"))

    with Client(getattr(heads_server, protocol)) as client:
        assert client.choose(QUESTION, OPTIONS) == chooser.choose(QUESTION, OPTIONS)
        assert client.choose("", OPTIONS) == chooser.choose("", OPTIONS)
        remote, local = (each.probe(STATEMENTS, masking="word").statements for each in (client, masker))
        assert [each.log_likelihood for each in remote] == pytest.approx([each.log_likelihood for each in local])
        assert client.explain(QUESTION, options=OPTIONS) == chooser.explain(QUESTION, options=OPTIONS)
        assert client.explain("good film").provenance.model == "xlm-roberta"
        assert [model.verbs for model in client.models()] == [["probe"], ["predict", "explain"], ["choose", "explain"]]
        with pytest.raises(whyword.InvalidInput, match="no masked-language-model head"):
            client.probe(["a"], model="xlm-roberta")
        with pytest.raises(whyword.TooLarge):
            client.choose("q", ["a"] * 300)
    reply = httpx.post(
        f"{heads_server.url}/v1/choose", json={"question": QUESTION, "options": OPTIONS}, timeout=60
    ).json()
    assert reply["index"] == chooser.choose(QUESTION, OPTIONS).index


def test_the_commands_answer_and_a_batch_of_questions_is_audited(heads, heads_server, tmp_path, capsys):
    chooser = ["--model", str(heads("choice"))]
    best = OPTIONS[whyword.load(heads("choice")).choose(QUESTION, OPTIONS).index]
    rows = [{"text": QUESTION, "options": OPTIONS, "gold": gold, "span": ["dull"]} for gold in OPTIONS]
    results, figures = str(tmp_path / "out.jsonl"), tmp_path / "audit.json"

    assert main(["choose", QUESTION, *OPTIONS, *chooser]) == 0
    assert next(row for row in capsys.readouterr().out.splitlines() if row.startswith(">")).endswith(best)
    assert main(["probe", *STATEMENTS, "--url", heads_server.url]) == 0
    assert STATEMENTS[0] in capsys.readouterr().out
    assert main(["explain", QUESTION, "--options", *OPTIONS, *chooser, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["label"] == best
    assert main(["batch", str(write(tmp_path / "in.jsonl", rows)), results, "--url", heads_server.url]) == 0
    assert main(["audit", results, "--json", str(figures)]) == 0
    assert json.loads(figures.read_text())["groups"][0]["accuracy"]["mean"] == pytest.approx(1 / 3)


def test_evaluation_gives_hits_and_baselines_by_language_and_resumes(heads, tmp_path):
    masker, statements = whyword.load(heads("mask")), ["A warm, engaging film.", "good", "the plot is dull"]
    best = min(range(3), key=lambda index: masker.probe(statements).statements[index].rank)
    rows = [
        {"id": n, "lang": c, "probes": statements, "truth_id": t}
        for n in range(3)
        for c, t in (("en", best), ("da", n))
    ]
    out, figures = tmp_path / "answers.jsonl", tmp_path / "figures.json"
    command = [
        "evaluate",
        str(write(tmp_path / "probes.jsonl", rows)),
        "--model",
        str(heads("mask")),
        "--predictions",
        str(out),
    ]
    assert main(command) == 0
    whole = out.read_bytes()
    out.write_bytes(whole[: len(whole) // 2 + 9])

    assert main([*command, "--json", str(figures)]) == 0

    english, danish = json.loads(figures.read_text())["languages"]
    assert out.read_bytes() == whole
    assert (english["accuracy"]["mean"], english["shortest"]["mean"]) == (1, best == 1)
    assert [danish["accuracy"]["mean"], danish["shortest"]["mean"], danish["chance"]] == pytest.approx([1 / 3] * 3)
    assert main([*command, "--masking", "word"]) == 2
    assert out.read_bytes() == whole
    assert hit(Question("", None, "", ("a", "b", "c"), 2), [1.0, 0.0, 1.0]) == 0.5


def test_a_test_file_without_answers_gets_predictions(heads, tmp_path):
    choices = [{"label": key, "text": text} for key, text in zip("ABC", OPTIONS, strict=True)]
    test = write(
        tmp_path / "test.jsonl", [{"id": "q", "lang": "sw", "question": {"stem": QUESTION, "choices": choices}}]
    )
    command = ["evaluate", str(test), "--model", str(heads("choice"))]

    assert [main(command), main([*command, "--predictions", str(tmp_path / "out.jsonl")])] == [2, 0]

    (found,) = lines(tmp_path / "out.jsonl")
    expected = "ABC"[torch_choice(heads("choice"), QUESTION, OPTIONS).argmax()]
    assert (found["id"], found["language"], found["answerKey"]) == ("q", "sw", expected)


def xlm_tokenizer(folder):
    letters = sorted(set("".join(tiny.SENTENCES) + "MDUSAN") - {" "})
    merges = [("f", "i"), ("fi", "l"), ("fil", "m</w>"), ("o", "o"), ("t", "h"), ("th", "e</w>")]
    controls = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{number}>" for number in range(10))]
    pieces = [*controls, *letters, *(f"{letter}</w>" for letter in letters), "film</w>", "oo", "the</w>"]
    folder.mkdir()
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("".join(f"{a} {b} 9\n" for a, b in merges))
    return transformers.XLMTokenizer(folder / "vocab.json", folder / "merges.txt", do_lowercase_and_remove_accent=False)


def test_xlms_tokenizer_is_converted_with_the_rules_of_moses(tmp_path):
    theirs = xlm_tokenizer(tmp_path / "xlm")
    hard = ["Mr. Dull isn't in the U.S.A. today... It's 5,300 (or 3.5), a well-made “film”.", "A file, then. the end"]

    ours = from_moses(theirs)

    for text in (*tiny.SENTENCES, *hard):
        found = [token if token < len(theirs) else theirs.unk_token_id for token in ours.encode(text, "the film").ids]
        assert found == theirs(text, "the film")["input_ids"], text


@pytest.mark.parametrize("head", ["choice", "mask"])
def test_xlm_goes_through_the_general_export(tmp_path, head):
    words = xlm_tokenizer(folder := tmp_path / "xlm")
    size = {"emb_dim": 32, "n_layers": 1, "n_heads": 4, "max_position_embeddings": tiny.WINDOW, "init_std": 0.2}
    config = transformers.XLMConfig(vocab_size=len(words), n_langs=100, use_lang_emb=False, embed_init_std=0.2, **size)
    torch.manual_seed(0)
    {"choice": transformers.XLMForMultipleChoice, "mask": transformers.XLMWithLMHeadModel}[head](
        config
    ).save_pretrained(folder)
    words.save_pretrained(folder)

    assert main(["export", str(folder), str(tmp_path / "bundle")]) == 0

    model = whyword.load(tmp_path / "bundle")
    if head == "choice":
        expected = softmax(torch_choice(folder, QUESTION, OPTIONS))
        assert model.choose(QUESTION, OPTIONS).probabilities == pytest.approx(expected, abs=1e-5)
    else:
        found = [each.log_likelihood for each in model.probe(STATEMENTS[:2]).statements]
        assert found == pytest.approx([sum(torch_terms(folder, text)) for text in STATEMENTS[:2]], abs=1e-3)
