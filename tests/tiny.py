"""Tiny real checkpoints with random weights, and real tokenizers trained on the spot."""

import json

import numpy as np
import peft
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

transformers.logging.disable_progress_bar()
# More threads gain a tiny model nothing, and on a busy machine they spend minutes waiting for each other.
torch.set_num_threads(1)

SENTENCES = [
    "A warm, funny, engaging film. Good start, but not a good ending!",
    "The plot is dull and bad, and the cast looks bored. Truly great music?",
    "En varm, sjov film. Det var ikke sjovt, en fin men lang og dårlig film.",
    "Un film lungo e noioso che nemmeno gli attori riescono a salvare.",
    'the parcel came today (quickly) & "whole"; x < y > z / [0123456789] - \' ` jqk',
    "这部电影很好看，但是结尾太慢 यह फ़िल्म बहुत अच्छी है หนังเรื่องนี้ดีมาก",
]
FAMILIES = ["bert", "roberta", "xlm-roberta", "distilbert", "modernbert", "deberta-v2"]
WINDOW = 64
ROBERTA_CONTROLS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
BERT_CONTROLS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
MODERNBERT = {
    "local_attention": 8,
    "global_attn_every_n_layers": 2,
    "classifier_pooling": "mean",
    "bos_token_id": 2,
    "cls_token_id": 2,
    "eos_token_id": 3,
    "sep_token_id": 3,
}
DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
}


def byte_pairs(controls):
    """Only BPE is trained, since other trainers differ from run to run."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=controls, initial_alphabet=alphabet, show_progress=False
    )
    trained.train_from_iterator(SENTENCES, trainer)
    return trained


def modernbert_tokenizer():
    """Like the real one, it has no class of its own, and gives no type ids."""
    trained = byte_pairs(BERT_CONTROLS)
    trained.normalizer = normalizers.NFC()
    trained.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    roles = ["pad_token", "unk_token", "cls_token", "sep_token", "mask_token"]
    return transformers.TokenizersBackend(
        tokenizer_object=trained,
        model_input_names=["input_ids", "attention_mask"],
        **dict(zip(roles, BERT_CONTROLS, strict=True)),
    )


def tokenizer(family):
    """The family's tokenizer for `SENTENCES`."""
    if family == "modernbert":
        return modernbert_tokenizer()
    if family == "roberta":
        model = json.loads(byte_pairs(ROBERTA_CONTROLS).to_str())["model"]
        return transformers.RobertaTokenizer(vocab=model["vocab"], merges=list(map(tuple, model["merges"])))
    text = " ".join(SENTENCES)
    letters = sorted(set(text) - {" "})
    words = sorted({word[:5] for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)} - {*letters})
    unigrams = [(letter, -9.0) for letter in ["▁", *letters]] + [(f"▁{word}", -5.0) for word in words]
    if family == "xlm-roberta":
        return transformers.XLMRobertaTokenizer(vocab=[(name, 0.0) for name in ROBERTA_CONTROLS] + unigrams)
    if family == "deberta-v2":
        controls = [(name, 0.0) for name in ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]]
        return transformers.DebertaV2Tokenizer(vocab=controls + unigrams)
    pieces = [*BERT_CONTROLS, *letters, *(f"##{letter}" for letter in letters), *words]
    tokenizer_class = transformers.DistilBertTokenizer if family == "distilbert" else transformers.BertTokenizer
    return tokenizer_class(vocab={piece: index for index, piece in enumerate(pieces)}, do_lower_case=False)


def checkpoint(folder, family="xlm-roberta", *, labels=("negative", "positive"), head=None, window=WINDOW, **options):
    """Save a model whose answers depend clearly on its words, and return the folder."""
    family_tokenizer = tokenizer(family)
    size = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 48}
    if family == "distilbert":
        size = {"dim": 32, "n_layers": 3, "n_heads": 4, "hidden_dim": 48}
    if "roberta" in family:
        size |= {"type_vocab_size": 1, "layer_norm_eps": 1e-5}
    size |= {"modernbert": MODERNBERT, "deberta-v2": DEBERTA_V3}.get(family, {})
    first_position = 2 if "roberta" in family else 0
    config = transformers.AutoConfig.for_model(
        family,
        max_position_embeddings=window + first_position,
        pad_token_id=family_tokenizer.pad_token_id,
        id2label=dict(enumerate(labels)),
        **size | {"initializer_range": 0.2, "vocab_size": len(family_tokenizer)} | options,
    )
    torch.manual_seed(0)
    model = (head or transformers.AutoModelForSequenceClassification).from_config(config)
    with torch.no_grad():  # Biases start at 0 and norms at 1, which would hide a graph that leaves them out.
        for weight in model.parameters():
            if weight.ndim == 1:
                weight += torch.randn_like(weight) * config.initializer_range / 2
    model.save_pretrained(folder)
    family_tokenizer.save_pretrained(folder)
    return folder


def torch_logits(folder, passages):
    """What transformers computes for each passage alone."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()
    encode = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat([model(**encode(*passage, return_tensors="pt")).logits for passage in passages]).numpy()


def edit(file, **changes):
    """Set keys of a JSON file. `...` removes one."""
    content = json.loads(file.read_text(encoding="utf-8")) | changes
    file.write_text(json.dumps({key: value for key, value in content.items() if value is not ...}), encoding="utf-8")


def adapter(folder, base, config, **head):
    """Save an adapter whose weights have moved as if it had been trained, and return the folder."""
    torch.manual_seed(1)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, **head)
    adapted = peft.get_peft_model(model, config)
    with torch.no_grad():
        for weight in adapted.parameters():
            if weight.requires_grad:
                weight += 0.1 * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return folder


def stock_probabilities(folder, passages, *, adapter=None, **head):
    """What transformers and peft give each passage alone, cut at the tokenizer's length."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, **head)
    if adapter:
        model = peft.PeftModel.from_pretrained(model, adapter)
    encode = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        encoded = [encode(*passage, truncation=True, return_tensors="pt") for passage in passages]
        logits = [model.eval()(**inputs).logits for inputs in encoded]
    return torch.cat(logits).softmax(-1).numpy()


def probabilities(model, passages, **options):
    """What a whyword model predicts, [passages, labels]."""
    items = [list(passage) if len(passage) == 2 else passage[0] for passage in passages]
    return np.array([list(prediction.probabilities.values()) for prediction in model.predict(items, **options)])
