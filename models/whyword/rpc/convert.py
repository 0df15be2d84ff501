"""Between the pydantic types and the bytes of the messages that have their names."""

from typing import Any, TypeVar

from google.protobuf.message import DecodeError
from pydantic import BaseModel

from whyword.errors import InvalidInput
from whyword.rpc.messages import message_class
from whyword.schema import Explanation, Failure, parse
from whyword.schema.requests import Request

M = TypeVar("M", bound=BaseModel)

_LIST, _STRUCT, _VALUE = (f"google.protobuf.{name}" for name in ("ListValue", "Struct", "Value"))
_RESULT = "Result"


class ModelsRequest(Request):
    """Nothing. Unlike an HTTP request, a call must have a message."""


def encode(content: BaseModel) -> bytes:
    """Of a request, only the fields that the caller gave are sent, so that the service's defaults hold."""
    return _encode(type(content).__name__, content.model_dump(exclude_unset=isinstance(content, Request)))


def encode_result(result: Explanation | Failure) -> bytes:
    """One message of a streamed batch."""
    return _encode(_RESULT, result.model_dump())


def decode(kind: type[M], data: bytes) -> M:
    """Validate a message as its JSON would be, or raise `InvalidInput`."""
    message = _parse(kind.__name__, data)
    if not issubclass(kind, Request):
        return parse(kind, _read(message, nulls=True))
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise InvalidInput("the request: a field is unknown; generate your stubs from this service's whyword.proto")
    # A repeated field cannot tell empty from absent. It is empty where it must be there.
    fields = [field.name for field in message.DESCRIPTOR.fields if not field.has_presence]
    empty: dict[str, Any] = {name: [] for name in fields if kind.model_fields[name].is_required()}
    return parse(kind, empty | _read(message, nulls=False))


def decode_result(data: bytes) -> Explanation | Failure:
    """One message of a streamed batch."""
    content = _read(_parse(_RESULT, data), nulls=True)
    return parse(Failure, content) if "error" in content else parse(Explanation, content)


def _encode(name: str, content: dict[str, Any]) -> bytes:
    message = message_class(name)()
    _write(message, content)
    return bytes(message.SerializeToString())


def _parse(name: str, data: bytes) -> Any:
    try:
        return message_class(name).FromString(data)
    except DecodeError:
        raise InvalidInput(f"the message is no valid {name}: it is damaged, too deeply nested, or not UTF-8") from None


def _write(message: Any, content: Any) -> None:
    message.SetInParent()  # An empty message or list is not an absent one.
    if message.DESCRIPTOR.full_name == _LIST:
        message.extend(content)
        return
    if message.DESCRIPTOR.name == _RESULT and "error" not in content:
        content = {"explanation": content}
    for name, value in content.items():
        field = message.DESCRIPTOR.fields_by_name[name]
        if value is None:
            continue
        if field.message_type is None and not isinstance(value, list):
            setattr(message, name, value)
        elif field.message_type is None:
            getattr(message, name).extend(value)
        elif field.message_type.GetOptions().map_entry:
            getattr(message, name).update(value)
        elif field.has_presence:
            _write(getattr(message, name), value)
        else:
            for item in value:
                _write(getattr(message, name).add(), item)


def _read(message: Any, *, nulls: bool) -> Any:
    """The data that JSON would hold. With `nulls` every field is there, and without them only those that are set."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == _LIST:
        return [_read(value, nulls=nulls) for value in message.values]
    if descriptor.full_name == _STRUCT:
        return {name: _read(value, nulls=nulls) for name, value in message.fields.items()}
    given = {field.name: _read_field(field, value, nulls) for field, value in message.ListFields()}
    if descriptor.full_name == _VALUE:
        return None if "null_value" in given else next(iter(given.values()), None)
    if descriptor.name == _RESULT:
        return given.get("explanation", given)
    if nulls:
        for field in descriptor.fields:
            if field.name not in given:
                given[field.name] = (
                    None if field.has_presence else _read_field(field, getattr(message, field.name), nulls)
                )
    return given


def _read_field(field: Any, value: Any, nulls: bool) -> Any:
    if field.message_type is None:
        return value if isinstance(value, str | int | float) else list(value)
    if field.message_type.GetOptions().map_entry:
        return dict(sorted(value.items()))  # A map's own order changes from one process to the next.
    return _read(value, nulls=nulls) if field.has_presence else [_read(item, nulls=nulls) for item in value]
