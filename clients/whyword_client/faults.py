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
_ERROR_TYPES = [kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, errors.Error)]
_BY_CODE = {kind.code: kind for kind in _ERROR_TYPES}


def refusal(status: int, code: str | None, message: str, retry_after: str | None = None) -> errors.Error:
    """The error for an HTTP status. There is no `code` when something other than whyword, such as a proxy, answered."""
    if code is None:
        error = _foreign_refusal(status, message)
    else:
        error_type = _BY_CODE.get(code) or _BY_STATUS.get(status, errors.Error)
        error = error_type(message, code=code)
    seconds = _seconds(retry_after)
    if seconds is not None:
        error.retry_after = seconds  # type: ignore[attr-defined]
    return error


def unexpected(what_happened: str) -> errors.Error:
    """The error for an answer that no whyword service gives."""
    return errors.Error(f"{what_happened}; check that this is a whyword service's address", code="unexpected_reply")


def no_answer(url: str, waited_seconds: float | None) -> NoAnswer:
    """The error for a service that stayed silent."""
    if waited_seconds:
        return NoAnswer(f"{url} gave no answer in {waited_seconds:g} s")
    return NoAnswer(f"{url} gave no answer")


def _foreign_refusal(status: int, message: str) -> errors.Error:
    if status == NoAnswer.status:
        return NoAnswer(message)
    blames_the_request = status == errors.InvalidInput.status  # Only whyword can judge the user's text.
    if status in _BY_STATUS and not blames_the_request:
        return _BY_STATUS[status](message)
    return unexpected(message)


def _seconds(retry_after: str | None) -> int | None:
    """Retry-After is a number of seconds, or a date."""
    if retry_after is None:
        return None
    if retry_after.isdecimal():
        return int(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after).timestamp()
    except ValueError:
        return None
    return max(0, math.ceil(moment - time.time()))
