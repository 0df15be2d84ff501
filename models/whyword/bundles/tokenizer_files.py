"""From a checkpoint's tokenizer files to the tokenizer that transformers would build from them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

from whyword.bundles import hub, known_keys
from whyword.bundles.tokenizer_kinds import GENERIC_CLASS, KINDS, TokenizerKind
from whyword.data.json_files import read_json_if_there
from whyword.errors import UnsupportedModel

NAMED_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_TOKEN_OPTIONS = ("single_word", "lstrip", "rstrip", "normalized", "special")

SavedToken = str | dict[str, Any]
"""A token in a file of settings: its text, or its `content` with its options."""


@dataclass(frozen=True)
class TokenizerSetup:
    """A tokenizer, and how transformers calls it."""

    tokenizer: Tokenizer
    controls: Collection[str]
    """The special tokens that no text may spell. Any others were added for the task, as entity markers are."""
    feeds_types: bool
    """Whether the model gets the type ids that tell the two texts of a pair apart."""
    truncation_side: str
    max_length: int | None
    mask_token: str | None

    def definition(self) -> str:
        """The tokenizer.json of a bundle, in which only the control tokens are special, and no merge spells one."""
        content = json.loads(self.tokenizer.to_str())
        for token in content["added_tokens"]:
            token["special"] = token["special"] and token["content"] in self.controls
        if "merges" in content["model"]:
            controls = {token["content"] for token in content["added_tokens"] if token["special"]}
            content["model"]["merges"] = _merges_without(controls, content["model"])
        return json.dumps(content, ensure_ascii=False)

    def vocabulary_size(self) -> int:
        """One more than the highest id that a row may hold. A control token that frames no text is never fed."""
        vocabulary = self.tokenizer.get_vocab()
        ids_in_texts = (token_id for token, token_id in vocabulary.items() if token not in self.controls)
        return 1 + int(max(*ids_in_texts, *_framing_ids(self.tokenizer)))

    def mask_id(self) -> int:
        """The id of the token that hides a word from a masked language model."""
        names = [self.mask_token] if self.mask_token else ["[MASK]", "<mask>"]
        for name in names:
            token_id = self.tokenizer.token_to_id(name)
            if token_id is not None:
                return int(token_id)
        raise UnsupportedModel(f"the tokenizer has no {' or '.join(names)}, so nothing can be masked")


def control_tokens(tokenizer: Tokenizer, named: Collection[str | None], *, every_special: bool) -> set[str]:
    """The tokens that no text may spell: the `named` ones, those that frame a pair, and the usual ones of any kind.

    With `every_special`, which is transformers' `split_special_tokens`, they are all the added tokens.
    """
    if every_special:
        return {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    framing = {tokenizer.id_to_token(token_id) for token_id in _framing_ids(tokenizer)}
    usual = {token for kind in KINDS.values() for token in kind.named_tokens.values()}
    return {token for token in [*named, *framing, *usual] if token}


def read_tokenizer(folder: Path, config: Mapping[str, Any], *, default_class: str) -> TokenizerSetup:
    """Build the tokenizer in `folder`. `config` is the model's config.json. Neither need name a tokenizer's class."""
    if not hub.matching(folder, ["tokenizer.json", "vocab.*", hub.SENTENCE_PIECES]):
        raise UnsupportedModel(f"{folder} holds no tokenizer; add it with `tokenizer.save_pretrained`")
    settings = read_json_if_there(folder / "tokenizer_config.json")
    known_keys.check_tokenizer(settings, config)
    if "added_tokens_decoder" not in settings:  # Only then does transformers read the older files.
        settings |= read_json_if_there(folder / "special_tokens_map.json")
    class_name = _class_name(settings, config, default_class)
    kind = KINDS.get(class_name.removesuffix("Fast"))
    if kind is None:
        raise known_keys.needs_torch(f"has the tokenizer_class {class_name}")
    try:
        return _set_up(kind, folder, {**kind.named_tokens, **settings})
    except UnsupportedModel:
        raise
    except Exception as error:  # tokenizers raises bare Exceptions.
        raise UnsupportedModel(f"cannot read the tokenizer in {folder}: {error!r}") from error


def _merges_without(pieces: Collection[str], model: Mapping[str, Any]) -> list[list[str]]:
    """A BPE model's merges that neither take nor make one of `pieces`. Some that stem from SentencePiece's do."""
    prefix = model.get("continuing_subword_prefix") or ""
    return [
        [left, right]
        for left, right in model["merges"]
        if not any(piece in pieces for piece in (left, right, left + right.removeprefix(prefix)))
    ]


def _class_name(settings: Mapping[str, Any], config: Mapping[str, Any], default_class: str) -> str:
    """Where an architecture's own class is the generic one, as ModernBERT's is, transformers takes no other."""
    if default_class == GENERIC_CLASS:
        return default_class
    return str(settings.get("tokenizer_class") or config.get("tokenizer_class") or default_class)


def _framing_ids(tokenizer: Tokenizer) -> list[int]:
    """Those that stand around and between the texts of a pair."""
    return list(tokenizer.encode("", "").ids)


def _set_up(kind: TokenizerKind, folder: Path, settings: dict[str, Any]) -> TokenizerSetup:
    tokenizer_json = read_json_if_there(folder / "tokenizer.json")
    if not tokenizer_json and (folder / "tokenizer.json").is_file():
        raise ValueError("tokenizer.json is empty")
    named_tokens = {key: _content(settings[key]) for key in NAMED_TOKENS if settings.get(key)}
    plain_settings = settings | named_tokens
    tokenizer = kind.build(folder, tokenizer_json, plain_settings)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.add_tokens(_added_tokens(folder, tokenizer_json, settings))
    tokenizer.post_processor = kind.frame(tokenizer, plain_settings)

    input_names = settings.get("model_input_names")
    saved_truncation = tokenizer_json.get("truncation") or {}
    saved_side = saved_truncation.get("direction", "right").lower()
    every_special = bool(settings.get("split_special_tokens"))
    return TokenizerSetup(
        tokenizer,
        controls=control_tokens(tokenizer, named_tokens.values(), every_special=every_special),
        feeds_types=kind.feeds_types if input_names is None else "token_type_ids" in input_names,
        truncation_side=settings.get("truncation_side", saved_side),
        max_length=settings.get("model_max_length", settings.get("max_len")),
        mask_token=named_tokens.get("mask_token"),
    )


def _added_tokens(folder: Path, tokenizer_json: dict[str, Any], settings: dict[str, Any]) -> list[AddedToken]:
    """In the order that gives new tokens their ids: those that were saved with one, and then the special ones."""
    special_tokens = _special_tokens(settings)
    if "added_tokens_decoder" in settings:
        by_id = {int(token_id): _token(saved) for token_id, saved in settings["added_tokens_decoder"].items()}
    else:
        special_texts = {token.content for token in special_tokens}
        id_by_text = read_json_if_there(folder / "added_tokens.json")
        by_id = {token_id: _token(text, special=text in special_texts) for text, token_id in id_by_text.items()}
        by_id |= {saved["id"]: _token(saved) for saved in tokenizer_json.get("added_tokens", [])}

    by_text = {token.content: token for _, token in sorted(by_id.items())}
    for token in special_tokens:
        by_text.setdefault(token.content, token)
    for key in NAMED_TOKENS:
        if settings.get(key):
            by_text[_content(settings[key])].special = True
    return list(by_text.values())


def _special_tokens(settings: dict[str, Any]) -> list[AddedToken]:
    """In transformers' order: the `NAMED_TOKENS`, those with a name that the model made up, and those with none."""
    named = [settings.get(key) for key in NAMED_TOKENS]

    model_specific_keys = [key for key in settings if key.endswith("_token") and key not in NAMED_TOKENS]
    model_specific = [settings[key] for key in model_specific_keys if isinstance(settings[key], str | dict)]
    unnamed = settings.get("extra_special_tokens")
    if isinstance(unnamed, dict):  # As a dict, this key too gives its tokens names.
        model_specific += unnamed.values()
        unnamed = None
    # transformers overwrites the saved model_specific_special_tokens with any that the other keys name.
    if not model_specific:
        model_specific += (settings.get("model_specific_special_tokens") or {}).values()
    if not unnamed:
        unnamed = settings.get("additional_special_tokens") or []

    candidates = [*named, *model_specific, *unnamed]
    return [_token(saved, special=True) for saved in candidates if saved and isinstance(saved, str | dict)]


def _token(saved: SavedToken, *, special: bool = False) -> AddedToken:
    """`special` counts unless the token was saved with that option."""
    options = {"special": special}
    if isinstance(saved, dict):
        options |= {key: saved[key] for key in _TOKEN_OPTIONS if key in saved}
    return AddedToken(_content(saved), **options)


def _content(saved: SavedToken) -> str:
    return saved if isinstance(saved, str) else str(saved["content"])
