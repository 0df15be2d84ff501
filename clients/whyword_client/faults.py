"""From a refusal on the wire back to the error that the library would raise."""

import math
import time
from email.utils import parsedate_to_datetime

from whyword import errors


class NoAnswer(errors.DeadlineExceeded):
    """The client or a proxy gave up waiting. A working service would have reported the deadline itself."""

    code = "no_answer"


_BY_STATUS: dict[int, type[errors.Error]] = {
    400: errors.InvalidInput,
    401: errors.Unauthenticated,
    413: errors.TooLarge,
    429: errors.Overloaded,
    502: errors.Unavailable,
    503: errors.Unavailable,
    504: errors.DeadlineExceeded,
}
_BY_CODE = {
    kind.code: kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, errors.Error)
}


def refusal(status: int, code: str | None, message: str, retry_after: str | None = None) -> errors.Error:
    """`status` is HTTP's. There is no `code` when something other than whyword, such as a proxy, has answered."""
    if code is not None:
        error = (_BY_CODE.get(code) or _BY_STATUS.get(status, errors.Error))(message, code=code)
    elif status == NoAnswer.status:
        error = NoAnswer(message)
    elif status in _BY_STATUS and status != errors.InvalidInput.status:  # That one would blame the user's text.
        error = _BY_STATUS[status](message)
    else:
        error = unexpected(message)
    if (seconds := _seconds(retry_after)) is not None:
        error.retry_after = seconds  # type: ignore[attr-defined]
    return error


def unexpected(what: str) -> errors.Error:
    return errors.Error(f"{what}; check that this is a whyword service's address", code="unexpected_reply")


def no_answer(url: str, patience: float | None) -> NoAnswer:
    return NoAnswer(f"{url} gave no answer" + (f" in {patience:g} s" if patience else ""))


def _seconds(retry_after: str | None) -> int | None:
    """Retry-After is a number of seconds, or a date."""
    if retry_after is None:
        return None
    if retry_after.isdecimal():
        return int(retry_after)
    try:
        return max(0, math.ceil(parsedate_to_datetime(retry_after).timestamp() - time.time()))
    except ValueError:
        return None
