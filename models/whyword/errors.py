"""One error tree. A `code` is stable, and the same in Python, over HTTP and over gRPC."""

import copy
from typing import Self


class Error(Exception):
    """The base of every error that whyword raises on purpose.

    `field` names the part of a request or the option that is at fault, if one is. `message` is then that name and
    the `cause`, and otherwise the cause alone.
    """

    code = "internal_error"
    status = 500
    """The HTTP status that the service answers with."""

    def __init__(self, cause: str, *, code: str | None = None, field: str | None = None) -> None:
        self.cause = cause
        self.field = field
        self.message = cause if field is None else f"{field}: {cause}"
        super().__init__(self.message)
        if code is not None:
            self.code = code

    def within(self, outer_field: str) -> Self:
        """The same error, about a part of `outer_field`, such as one item of a list."""
        field = outer_field if self.field is None else f"{outer_field}.{self.field}"
        moved = copy.copy(self)
        Error.__init__(moved, self.cause, field=field)
        return moved


class InvalidInput(Error, ValueError):
    """A request, an option or a file is wrong. The message names the field, the cause and the fix."""

    code = "invalid_input"
    status = 400


class ModelNotFound(Error):
    """No model has that name."""

    code = "model_not_found"
    status = 404


class TooLarge(InvalidInput):
    """A body, a text or a batch is over a stated limit."""

    code = "too_large"
    status = 413


class Unauthenticated(Error):
    """The service has an API key, and the request does not carry it."""

    code = "unauthenticated"
    status = 401


class Overloaded(Error):
    """The service's queue is full. The same request may succeed after `retry_after` seconds."""

    code = "overloaded"
    status = 429
    retry_after = 1


class Unavailable(Error):
    """The service cannot be reached, or is shutting down."""

    code = "unavailable"
    status = 503


class DeadlineExceeded(Error):
    """The deadline passed, and the work has stopped."""

    code = "deadline_exceeded"
    status = 504


class UnsupportedModel(Error):
    """The checkpoint or bundle exists, but cannot be run as it is."""

    code = "unsupported_model"


class ModelFailed(Error):
    """A wrapped model raised an exception, or gave something other than probabilities or values."""

    code = "model_failed"


class MethodFailed(Error):
    """A method from outside whyword raised an exception, or gave something other than a score for each word."""

    code = "method_failed"


class DeviceUnavailable(Error):
    """The device that was asked for is not really in use."""

    code = "device_unavailable"


class StorageError(Error):
    """A download or a write failed. Nothing half-written is left in use."""

    code = "storage_error"
