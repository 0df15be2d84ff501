"""Writing through torch, safetensors and tokenizers, none of which reports a full disk as an `OSError`."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def raising_os_errors() -> Iterator[None]:
    """Turn whatever a write in the block raises into an `OSError`."""
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # tokenizers raises bare Exceptions.
        if isinstance(error.__context__, OSError):  # torch fails once more as it closes its archive.
            raise error.__context__ from None
        raise OSError(str(error)) from error
