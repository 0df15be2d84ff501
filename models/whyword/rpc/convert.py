"""Between the pydantic types and the bytes of the messages that have their names.

Protobuf's own `json_format` takes over four times as long to encode a reply, and leaves out the fields that are null.
"""

from typing import Any, TypeVar

from google.protobuf.message import DecodeError
from pydantic import BaseModel

from whyword.errors import InvalidInput
from whyword.rpc.messages import PACKAGE, message_class
from whyword.schema import Explanation, Failure, parse
from whyword.schema.requests import Request

Content = TypeVar("Content", bound=BaseModel)

_LIST = "google.protobuf.ListValue"
_STRUCT = "google.protobuf.Struct"
_VALUE = "google.protobuf.Value"
_RESULT = f"{PACKAGE}.Result"
"""The one message without a pydantic type. It holds an `explanation` or an `error`."""


class ModelsRequest(Request):
    """The request of a verb that takes nothing. Unlike an HTTP request, a call must have a message."""


def encode(content: BaseModel) -> bytes:
    """Of a request, only the fields that the caller gave are sent, so the service's defaults hold."""
    data = content.model_dump(exclude_unset=isinstance(content, Request))
    return _serialise(type(content).__name__, data)


def encode_result(result: Explanation | Failure) -> bytes:
    """One message of a streamed batch."""
    return _serialise("Result", result.model_dump())


def decode(kind: type[Content], data: bytes) -> Content:
    """Validate a message as its JSON would be, or raise `InvalidInput`."""
    message = _deserialise(kind.__name__, data)
    if issubclass(kind, Request):
        return parse(kind, _request_fields(kind, message))
    return parse(kind, _read(message, with_unset=True))


def decode_result(data: bytes) -> Explanation | Failure:
    """One message of a streamed batch."""
    fields = _read(_deserialise("Result", data), with_unset=True)
    return parse(Failure, fields) if "error" in fields else parse(Explanation, fields)


def _serialise(message_name: str, data: dict[str, Any]) -> bytes:
    message = message_class(message_name)()
    _write(message, data)
    return bytes(message.SerializeToString())


def _deserialise(message_name: str, data: bytes) -> Any:
    try:
        return message_class(message_name).FromString(data)
    except DecodeError:
        cause = f"the message is no valid {message_name}: it is damaged, too deeply nested, or not UTF-8"
        raise InvalidInput(cause) from None


def _request_fields(kind: type[BaseModel], message: Any) -> dict[str, Any]:
    """Those that the caller set. Unlike a reply, a request may have no unknown field."""
    size_as_sent = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size_as_sent:
        raise InvalidInput("the request: a field is unknown; generate your stubs from this service's whyword.proto")
    fields: dict[str, Any] = _read(message, with_unset=False)
    for field in message.DESCRIPTOR.fields:
        # A repeated field cannot tell empty from absent. Where it is required, it is taken to be empty.
        if not field.has_presence and kind.model_fields[field.name].is_required():
            fields.setdefault(field.name, [])
    return fields


def _write(message: Any, data: Any) -> None:
    """Fill the message with the data that its JSON would hold."""
    message.SetInParent()  # An empty message or list is not an absent one.
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == _LIST:
        message.extend(data)
        return
    if descriptor.full_name == _RESULT and "error" not in data:
        data = {"explanation": data}
    fields = descriptor.fields_by_name
    for name, value in data.items():
        if value is None:
            continue
        field = fields[name]
        if field.message_type is not None:
            _write_nested(getattr(message, name), field, value)
        elif isinstance(value, list):
            getattr(message, name).extend(value)
        else:
            setattr(message, name, value)


def _write_nested(target: Any, field: Any, value: Any) -> None:
    """Fill a field that holds a map, one message or a list of messages."""
    if _is_map(field):
        target.update(value)
    elif field.has_presence:
        _write(target, value)
    else:
        for item in value:
            _write(target.add(), item)


def _read(message: Any, *, with_unset: bool) -> Any:
    """The data that the message's JSON would hold. With `with_unset`, a field that is not set is there too."""
    descriptor = message.DESCRIPTOR
    name = descriptor.full_name
    if name == _LIST:
        return [_read(value, with_unset=with_unset) for value in message.values]
    if name == _STRUCT:
        return {key: _read(value, with_unset=with_unset) for key, value in message.fields.items()}
    fields = {field.name: _read_field(field, value, with_unset) for field, value in message.ListFields()}
    if name == _VALUE:  # It has at most one field, which is named after the kind of value.
        fields.pop("null_value", None)
        return next(iter(fields.values()), None)
    if name == _RESULT:
        return fields.get("explanation", fields)
    if with_unset:
        for field in descriptor.fields:
            if field.name not in fields:
                fields[field.name] = _unset_value(message, field)
    return fields


def _read_field(field: Any, value: Any, with_unset: bool) -> Any:
    if field.message_type is None:
        return value if isinstance(value, str | int | float) else list(value)
    if _is_map(field):
        return dict(sorted(value.items()))  # A map's own order changes from one process to the next.
    if field.has_presence:
        return _read(value, with_unset=with_unset)
    return [_read(item, with_unset=with_unset) for item in value]


def _unset_value(message: Any, field: Any) -> Any:
    """Null if the field can tell unset from zero. Otherwise it is zero or empty, which protobuf does not send."""
    if field.has_presence:
        return None
    return _read_field(field, getattr(message, field.name), True)


def _is_map(field: Any) -> bool:
    return bool(field.message_type.GetOptions().map_entry)
