"""Finding a checkpoint's files, in a folder or on the Hugging Face hub."""

import errno
from dataclasses import dataclass
from pathlib import Path

from whyword.bundles.cache import cache_folder
from whyword.errors import ModelNotFound, StorageError, UnsupportedModel

TRAINING = "training.json"
"""What `whyword train` writes first, to say which run a folder holds."""

BASES = {"xlmr": "FacebookAI/xlm-roberta-base", "mbert": "google-bert/bert-base-multilingual-cased"}

# Data only: no pickle and no code is ever fetched.
_FILES = [
    "config.json",
    "adapter_config.json",
    "adapter_model.safetensors",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "*.model",
]


@dataclass(frozen=True)
class Source:
    """A checkpoint on this machine. `name` and `revision` find it again."""

    name: str
    revision: str | None
    folder: Path


def fetch(name: str, revision: str | None = None) -> Source:
    """Resolve a folder, one of `BASES`, a hub id or `id@revision`.

    A complete earlier download is used without the network.
    """
    if Path(name).expanduser().is_dir():
        folder = Path(name).expanduser().resolve()
        if (folder / TRAINING).is_file() and not any(folder.glob("*.safetensors")):
            raise UnsupportedModel(f"{name} is still being trained; run its `whyword train` command again to finish")
        return Source(str(folder), None, _with_safetensors(folder, name))
    name, _, pinned = BASES.get(name, name).partition("@")
    folder = _snapshot(name, pinned or revision)
    return Source(name, folder.name, _with_safetensors(folder, name))


def _with_safetensors(folder: Path, name: str) -> Path:
    if not any(folder.glob("*.safetensors")):
        raise UnsupportedModel(
            f"{name} holds no safetensors weights, and no other kind is loaded, since a pickle can run code; "
            "save the model again with `save_pretrained`"
        )
    return folder


def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download

    unknown = (
        f"no model {name!r}: it is no embedded model such as xlmr-sentiment, no folder, and no hub id that you may read"
    )
    # The hub's cache cannot tell an interrupted download from a whole one, so a note of ours says where that is.
    note = cache_folder() / "downloads" / f"{name}@{revision or 'main'}".replace("/", "--").replace("\\", "--")
    try:
        if note.is_file() and any(Path(noted := note.read_text(encoding="utf-8")).glob("*.safetensors")):
            return Path(noted)
        folder = snapshot_download(name, revision=revision, allow_patterns=_FILES, ignore_patterns=["*/*"])
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(folder, encoding="utf-8")
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise ModelNotFound(unknown) from error
    except Exception as error:  # The hub client lets through the errors of whichever transport it uses.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES):
            raise StorageError(
                f"cannot store {name}: {error.strerror}; free some space, or move HF_HOME and WHYWORD_CACHE"
            ) from error
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) in (401, 403, 404):
            raise ModelNotFound(unknown) from error
        raise StorageError(f"cannot download {name}: {error}", code="download_failed") from error
    return Path(folder)
