"""From a checkpoint's tokenizer files to the tokenizer that transformers would build from them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer

from whyword.bundles import hub, known_keys
from whyword.bundles.tokenizer_kinds import CLASS_OF_MODEL, KINDS, TokenizerKind
from whyword.data.json_files import read_json_if_there
from whyword.errors import UnsupportedModel

NAMED_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_TOKEN_OPTIONS = ("single_word", "lstrip", "rstrip", "normalized", "special")


@dataclass(frozen=True)
class TokenizerSetup:
    """A tokenizer, and how transformers calls it."""

    tokenizer: Tokenizer
    controls: Collection[str]
    """The special tokens that no text may spell. Any others were added for the task, as entity markers are."""
    feeds_types: bool
    truncation_side: str
    max_length: int | None
    mask_token: str | None

    def definition(self) -> str:
        """The tokenizer.json of a bundle, in which only the control tokens are special."""
        content = json.loads(self.tokenizer.to_str())
        for token in content["added_tokens"]:
            token["special"] = token["special"] and token["content"] in self.controls
        return json.dumps(content, ensure_ascii=False)

    def size(self) -> int:
        """How many ids a row may hold. A control token that was added and frames no text is never fed."""
        vocabulary = self.tokenizer.get_vocab()
        of_texts = (index for token, index in vocabulary.items() if token not in self.controls)
        return int(1 + max(*of_texts, *self.tokenizer.encode("", "").ids))

    def mask_id(self) -> int:
        names = [self.mask_token] if self.mask_token else ["[MASK]", "<mask>"]
        for name in names:
            if (index := self.tokenizer.token_to_id(name)) is not None:
                return int(index)
        raise UnsupportedModel(f"the tokenizer has no {' or '.join(names)}, so nothing can be masked")


def control_tokens(tokenizer: Tokenizer, named: Collection[str | None], *, every_special: bool) -> set[str]:
    """The named tokens and those that frame a pair. `every_special` is transformers' `split_special_tokens`."""
    if every_special:
        return {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    framing = {tokenizer.id_to_token(index) for index in tokenizer.encode("", "").ids}
    usual = {name for kind in KINDS.values() for name in kind.named_tokens.values()}
    return set(filter(None, [*named, *framing, *usual]))


def read_tokenizer(folder: Path, config: Mapping[str, Any]) -> TokenizerSetup:
    """`config` is the model's config.json."""
    if not any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", hub.SENTENCE_PIECES)):
        raise UnsupportedModel(f"{folder} holds no tokenizer; add it with `tokenizer.save_pretrained`")
    settings = read_json_if_there(folder / "tokenizer_config.json")
    known_keys.check_tokenizer(settings, config)
    if "added_tokens_decoder" not in settings:
        settings |= read_json_if_there(folder / "special_tokens_map.json")
    name = settings.get("tokenizer_class") or config.get("tokenizer_class") or CLASS_OF_MODEL[config["model_type"]]
    if (kind := KINDS.get(name.removesuffix("Fast"))) is None:
        raise known_keys.needs_torch(f"has the tokenizer_class {name}")
    try:
        return _set_up(kind, folder, {f"{key}_token": token for key, token in kind.named_tokens.items()} | settings)
    except UnsupportedModel:
        raise
    except Exception as error:  # tokenizers raises bare Exceptions.
        raise UnsupportedModel(f"cannot read the tokenizer in {folder}: {error!r}") from error


def _set_up(kind: TokenizerKind, folder: Path, settings: dict[str, Any]) -> TokenizerSetup:
    saved = read_json_if_there(folder / "tokenizer.json")
    if not saved and (folder / "tokenizer.json").is_file():
        raise ValueError("tokenizer.json is empty")
    named = {key: _content(settings[key]) for key in NAMED_TOKENS if settings.get(key)}
    tokenizer = kind.build(folder, saved, settings | named)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.add_tokens(_added_tokens(folder, saved, settings))
    tokenizer.post_processor = kind.frame(tokenizer, settings | named)

    inputs = settings.get("model_input_names")
    saved_side = (saved.get("truncation") or {}).get("direction", "right").lower()
    every_special = bool(settings.get("split_special_tokens"))
    return TokenizerSetup(
        tokenizer,
        controls=control_tokens(tokenizer, named.values(), every_special=every_special),
        feeds_types=kind.feeds_types if inputs is None else "token_type_ids" in inputs,
        truncation_side=settings.get("truncation_side", saved_side),
        max_length=settings.get("model_max_length", settings.get("max_len")),
        mask_token=named.get("mask_token"),
    )


def _added_tokens(folder: Path, saved: dict[str, Any], settings: dict[str, Any]) -> list[AddedToken]:
    """In the order that gives new tokens their ids: those that were saved with one, and then the special ones."""
    special = _special_tokens(settings)
    if "added_tokens_decoder" in settings:
        by_id = {int(index): _token(token) for index, token in settings["added_tokens_decoder"].items()}
    else:
        special_names = {token.content for token in special}
        listed = read_json_if_there(folder / "added_tokens.json")
        by_id = {index: _token(name, special=name in special_names) for name, index in listed.items()}
        by_id |= {token["id"]: _token(token) for token in saved.get("added_tokens", [])}

    tokens = {token.content: token for _, token in sorted(by_id.items())}
    for token in special:
        tokens.setdefault(token.content, token)
    for key in NAMED_TOKENS:
        if settings.get(key):
            tokens[_content(settings[key])].special = True
    return list(tokens.values())


def _special_tokens(settings: dict[str, Any]) -> list[AddedToken]:
    own_names = [key for key in settings if key.endswith("_token") and key not in NAMED_TOKENS]
    own_tokens = [settings[key] for key in own_names if isinstance(settings[key], str | dict)]
    extra = settings.get("extra_special_tokens")
    if isinstance(extra, dict):
        own_tokens += extra.values()
        extra = None
    tokens = [settings.get(key) for key in NAMED_TOKENS]
    # transformers overwrites the saved model_specific_special_tokens with any that the other keys name.
    tokens += own_tokens or (settings.get("model_specific_special_tokens") or {}).values()
    tokens += extra or settings.get("additional_special_tokens") or []
    return [_token(token, special=True) for token in tokens if token and isinstance(token, str | dict)]


def _token(saved: str | dict[str, Any], *, special: bool = False) -> AddedToken:
    options = {} if isinstance(saved, str) else {key: saved[key] for key in _TOKEN_OPTIONS if key in saved}
    return AddedToken(_content(saved), **{"special": special} | options)


def _content(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else str(token["content"])
