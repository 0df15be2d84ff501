"""Whatever ends a command, as one of whyword's errors and an exit status."""

import errno
import re
import traceback
from pathlib import Path

import whyword

_WRONG_USE = (
    whyword.InvalidInput,
    whyword.ModelNotFound,
    whyword.UnsupportedModel,
    whyword.DeviceUnavailable,
    whyword.Unauthenticated,
)
_ERRNOS_OF_A_NAME = (errno.ENAMETOOLONG, errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.EACCES)
_ERRNOS_OF_WRITING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)
_TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|out of memory")


def as_error(exception: Exception) -> whyword.Error:
    """One that nobody foresaw names the line that raised it."""
    match exception:
        case whyword.Error():
            return exception
        case OSError(filename=str() | Path()) if exception.errno in _ERRNOS_OF_A_NAME:
            return whyword.InvalidInput(f"cannot use {exception.filename}: {exception.strerror}")
        case OSError() if exception.errno in _ERRNOS_OF_WRITING:  # The writers of files raise errors of their own.
            return whyword.StorageError(f"cannot write {exception.filename or 'the output'}: {exception.strerror}")
        case OSError():
            return whyword.Error(str(exception), code="system_error")
    if _is_out_of_memory(exception):
        return whyword.Error("the memory ran out; free some, or use shorter texts or batches", code="out_of_memory")
    frame = traceback.extract_tb(exception.__traceback__)[-1]
    cause = " ".join(str(exception).split())
    return whyword.Error(f"unexpected {type(exception).__name__} in {frame.filename}, line {frame.lineno}: {cause}")


def exit_status(error: whyword.Error) -> int:
    """2 for wrong use, and else 1."""
    return 2 if isinstance(error, _WRONG_USE) else 1


def _is_out_of_memory(exception: Exception) -> bool:
    if isinstance(exception, RuntimeError):
        return _TORCH_OUT_OF_MEMORY.search(str(exception)) is not None
    return isinstance(exception, MemoryError)
