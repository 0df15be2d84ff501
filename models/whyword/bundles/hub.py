"""Finding a checkpoint's files, in a folder or on the Hugging Face hub."""

import errno
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from whyword.data.json_files import read_json
from whyword.errors import Error, ModelNotFound, StorageError, UnsupportedModel

TRAINING = "training.json"
"""What `whyword train` writes first, to say which run a folder holds."""

BASES = {"xlmr": "FacebookAI/xlm-roberta-base", "mbert": "google-bert/bert-base-multilingual-cased"}
"""Short names for hub ids."""

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
CROSS_ENCODER_CONFIG = "config_sentence_transformers.json"
THRESHOLDS = "whyword-thresholds.json"
"""It is read at each load, and is not one of `MODEL_FILES`, so that a change to it builds no new bundle."""
SENTENCE_PIECES = "*.model"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "bpe.codes",
    SENTENCE_PIECES,
)
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
MODEL_FILES = (
    "config.json",
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    CROSS_ENCODER_CONFIG,
    _WEIGHTS,
    "model-*.safetensors",
    _INDEX,
    *TOKENIZER_FILES,
)
"""All that decides a model's outputs. It is data alone: no pickle and no code."""
PICKLES = ("pytorch_model*.bin", "adapter_model.bin")

_SHA256 = re.compile("[0-9a-f]{64}")
_ERRORS_OF_STORING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES)
_STATUSES_OF_NO_ACCESS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class PickleOnly(UnsupportedModel):
    """The weights are not safetensors."""

    @classmethod
    def of(cls, name: str, *, holder: str = "it") -> "PickleOnly":
        """The refusal of the model `name`. `holder` says what has the pickle, if that is not the model itself."""
        command = shlex.join(["whyword", "export", name, f"{Path(name).name}-bundle", "--allow-pickle"])
        return cls(
            f"cannot load {name}: {holder} holds no safetensors weights, and a pickle can run code; "
            f"if you trust its pickle, run `{command}`, and load that bundle"
        )


@dataclass(frozen=True)
class Snapshot:
    """A checkpoint on this machine. `name` and `revision` find it again."""

    name: str
    revision: str | None
    """The commit on the hub, or None for a folder of the user's."""
    folder: Path


def fetch(name: str, revision: str | None = None, *, allow_pickle: bool = False) -> Snapshot:
    """Resolve a folder, one of `BASES`, a hub id or `id@revision`.

    A hub id follows its branch, and while the hub is away its last download is used.
    """
    path = local_path(name)
    if path.is_dir():
        folder = path.resolve()
        _require_weights(folder, name)
        snapshot = Snapshot(str(folder), None, folder)
    else:
        repository, _, revision_in_name = full_name(name).partition("@")
        folder = _download(repository, revision_in_name or revision, allow_pickle=allow_pickle)
        snapshot = Snapshot(repository, folder.name, folder)  # The hub's cache names a folder by its commit.
    has_allowed_pickles = allow_pickle and bool(pickles(folder))
    if not _has_safetensors(folder) and not has_allowed_pickles:
        raise PickleOnly.of(name)
    return snapshot


def full_name(name: str) -> str:
    """The hub id for one of `BASES`, and any other name as it is."""
    return BASES.get(name, name)


def local_path(name: str | Path) -> Path:
    """Where the model is, if its name is that of a folder. A name that cannot even be looked up is refused."""
    try:
        path = Path(name).expanduser()
        (path / "config.json").exists()  # It raises if the name is too long, or the folder is closed to us.
    except RuntimeError:
        raise ModelNotFound(f"there is no folder {name}: the home folder {Path(name).parts[0]} is unknown") from None
    except OSError as error:
        raise ModelNotFound(f"cannot open {name}: {error.strerror}") from None
    return path


def weight_files(folder: Path) -> list[Path]:
    """The safetensors of a whole model: one file, or the shards that its index names."""
    if (folder / _WEIGHTS).is_file() or not (folder / _INDEX).is_file():
        return [folder / _WEIGHTS]
    shards = set(read_json(folder / _INDEX).get("weight_map", {}).values())
    return [folder / Path(shard).name for shard in sorted(shards)]


def pickles(folder: Path) -> list[Path]:
    """The files of weights in a folder that has no safetensors."""
    return [] if _has_safetensors(folder) else matching(folder, PICKLES)


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """What matches any of the glob `patterns` in `folder`, sorted."""
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def require_undamaged(path: Path, sha256: str) -> None:
    """Refuse a download whose digest, `sha256`, is not the one by which the hub's cache names it."""
    blob = path.resolve()
    is_named_by_digest = blob.parent.name == "blobs" and _SHA256.fullmatch(blob.name)
    if is_named_by_digest and blob.name != sha256:
        raise UnsupportedModel(f"the download of {path.name} is damaged; delete {blob}, and load the model again")


def _has_safetensors(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))


def _require_weights(folder: Path, name: str) -> None:
    if _has_safetensors(folder):
        return
    if (folder / TRAINING).is_file():
        advice = "run its `whyword train` or `whyword repair` command again to finish"
        raise UnsupportedModel(f"{name} is still being trained; {advice}")
    if not pickles(folder):
        raise UnsupportedModel(f"{name} holds no safetensors weights; name a folder that `save_pretrained` wrote")


def _download(name: str, revision: str | None, *, allow_pickle: bool) -> Path:
    folder = download_files(name, revision, [*MODEL_FILES, THRESHOLDS])
    if allow_pickle and not _has_safetensors(folder):
        return download_files(name, revision, list(PICKLES))

    # While the hub is away, its client returns whatever the cache has, such as a config alone.
    needed = [folder / ADAPTER_WEIGHTS] if (folder / ADAPTER_CONFIG).is_file() else weight_files(folder)
    missing = [path.name for path in needed if not path.is_file()]
    # If the hub answers and no safetensors came, the repository has none, and `fetch` says so.
    if missing and (_has_safetensors(folder) or not _hub_answers(name, revision)):
        message = f"cannot download {name}: the hub is away, and the cache lacks {missing[0]}; try again later"
        raise StorageError(message, code="download_failed")
    return folder


def _hub_answers(name: str, revision: str | None) -> bool:
    from huggingface_hub import HfApi

    try:
        HfApi().model_info(name, revision=revision)
    except Exception:  # The hub client lets through the errors of whichever transport it uses.
        return False
    return True


def download_files(name: str, revision: str | None, patterns: list[str], *, quietly: bool = False) -> Path:
    """The cached folder of a hub id, with those of its files that match. `quietly` never shows progress."""
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class LateBar(tqdm):  # type: ignore[misc]
        """A load that has nothing to download shows no progress."""

        def __init__(self, *arguments: object, **options: object) -> None:
            super().__init__(*arguments, **options | {"delay": 1, "disable": True if quietly else None})

    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=LateBar
        )
    except Exception as error:
        raise _download_error(name, error) from error
    return Path(folder)


def _download_error(name: str, error: Exception) -> Error:
    from huggingface_hub import errors

    if any(isinstance(cause, errors.GatedRepoError) for cause in (error, error.__cause__)):
        return ModelNotFound(f"{name} is a gated repository; accept its terms on the hub, and set HF_TOKEN")
    if isinstance(error, OSError) and error.errno in _ERRORS_OF_STORING:
        return StorageError(f"cannot store {name}: {error.strerror}; free some space, or move HF_HOME")
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status = getattr(response, "status_code", None)
    errors_of_unknown_names = (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError)
    if isinstance(error, errors_of_unknown_names) or status in _STATUSES_OF_NO_ACCESS:
        return ModelNotFound(
            f"no model {name!r}: it is no embedded model such as xlmr-sentiment, no folder, "
            "and no hub id that you may read"
        )
    return StorageError(f"cannot download {name}: {error}", code="download_failed")
