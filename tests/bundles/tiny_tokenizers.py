"""Tiny tokenizers with the traits of ModernBERT's, mmBERT's and DeBERTa-v3's, each saved as that model's is."""

import functools
import io
import json

import sentencepiece
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests import tiny

GEMMA_CONTROLS = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]


def save_modernbert(folder):
    """Runs of spaces and placeholders are added tokens, and the mask takes the space before it."""
    tokenizer = tiny.modernbert_tokenizer()
    tokenizer.backend_tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(["|||EMAIL_ADDRESS|||", "    ", "   ", "  ", "[unused0]"])
    tokenizer.add_tokens([AddedToken("[MASK]", lstrip=True, special=True), "<|endoftext|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    tiny.edit(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")


def save_mmbert(folder):
    """Gemma 2's BPE, which spells an unknown character in bytes. Runs of blanks and tags are added tokens."""
    trained = Tokenizer(models.BPE())
    trained.normalizer = normalizers.Replace(" ", "▁")
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    bytes_as_pieces = [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(vocab_size=480, special_tokens=GEMMA_CONTROLS + bytes_as_pieces, show_progress=False)
    trained.train_from_iterator(tiny.SENTENCES, trainer)

    model = json.loads(trained.to_str())["model"]
    vocabulary = model["vocab"]
    merges = [tuple(merge) for merge in model["merges"]]
    for left, right in [("s", ">"), ("o", "s>"), ("e", "os>"), ("<", "eos>")]:  # These spell a control token.
        vocabulary.setdefault(left + right, len(vocabulary))
        merges.insert(0, (left, right))
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = trained.normalizer
    tokenizer.pre_tokenizer = trained.pre_tokenizer
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens([AddedToken(name, lstrip=name == "<mask>") for name in GEMMA_CONTROLS])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ["\n", "\n\n", "▁▁", "\t", "<s>", "</s>"]])
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<bos> $A <eos>", pair="<bos> $A <eos> $B <eos>", special_tokens=[("<bos>", 2), ("<eos>", 1)]
    )

    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    roles = ["pad_token", "eos_token", "bos_token", "unk_token", "mask_token"]
    settings = {
        **dict(zip(roles, GEMMA_CONTROLS, strict=True)),
        "cls_token": "<bos>",
        "sep_token": "<eos>",
        "add_bos_token": True,
        "additional_special_tokens": ["<start_of_turn>", "<end_of_turn>"],
        "extra_special_tokens": {},
        "model_input_names": ["input_ids", "attention_mask"],
        "tokenizer_class": "PreTrainedTokenizerFast",
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


@functools.cache
def sentence_pieces():
    """The content of an spm.model, with SentencePiece's real table of characters."""
    written = io.BytesIO()
    controls = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(tiny.SENTENCES),
        model_writer=written,
        vocab_size=130,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        pad_id=0,
        bos_id=1,
        eos_id=2,
        unk_id=3,
        **controls,
    )
    return written.getvalue()


def save_raw_deberta(folder):
    """As Microsoft's own, it has no tokenizer.json and names no class."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").unlink(missing_ok=True)
    (folder / "spm.model").write_bytes(sentence_pieces())
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))


def save_deberta(folder):
    """As a model that was fine-tuned from Microsoft's has it."""
    save_raw_deberta(folder)
    transformers.DebertaV2Tokenizer.from_pretrained(folder).save_pretrained(folder)


SAVERS = {"modernbert": save_modernbert, "mmbert": save_mmbert, "deberta-v3": save_deberta}
FAMILY_OF = {"modernbert": "modernbert", "mmbert": "modernbert", "deberta-v3": "deberta-v2"}
