"""The .proto, its descriptors and the pydantic types say the same, and nothing is lost between them."""

import subprocess
import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pytest
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

import whyword
from whyword import schema
from whyword.rpc import convert
from whyword.rpc.messages import POOL, SERVICE, message_class
from whyword.schema import verbs
from whyword.schema.requests import Request

ROOT = Path(whyword.__file__).parent.parent
PROTO = "whyword/rpc/v1/whyword.proto"
MESSAGES = POOL.FindFileByName(PROTO).message_types_by_name
SCALARS = {
    FieldDescriptor.TYPE_STRING: str,
    FieldDescriptor.TYPE_DOUBLE: float,
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_INT32: int,
    FieldDescriptor.TYPE_UINT32: int,
}


def members(annotation):
    """The types that an annotation allows, without their constraints."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return members(arguments[0])
    if origin in (Union, UnionType):
        return [member for argument in arguments for member in members(argument)]
    return [annotation]


def python_shape(annotation):
    kinds = [kind for kind in members(annotation) if kind is not NoneType]
    if kinds == [schema.Explanation, schema.Failure]:
        return "Result"
    if len(kinds) > 1:
        return "mixed"
    origin, arguments = get_origin(kinds[0]), get_args(kinds[0])
    if origin is Literal:
        return "str"
    if origin is dict:
        return {python_shape(arguments[0]): python_shape(arguments[1])}
    if origin is list:
        return ["ExplainRequest" if arguments[0] is Any else python_shape(arguments[0])]
    return kinds[0].__name__


def proto_shape(field):
    if field.message_type and field.message_type.GetOptions().map_entry:
        key, value = field.message_type.fields
        return {proto_shape(key): proto_shape(value)}
    shape = field.message_type.name if field.message_type else SCALARS[field.type].__name__
    return [shape] if field.is_repeated else shape


def test_the_descriptors_are_those_of_the_proto(tmp_path):
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}", f"-o{tmp_path / 'fresh'}", PROTO]
    subprocess.run(command, check=True)

    fresh, shipped = (
        descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes())
        for path in (tmp_path / "fresh", (ROOT / PROTO).with_suffix(".binpb"))
    )

    assert shipped == fresh, "compile the .proto again, with the command at its top"


@pytest.mark.parametrize("name", sorted(set(MESSAGES) - {"Result", "ModelsRequest"}))
def test_a_message_has_the_fields_of_its_pydantic_type(name):
    kind = getattr(verbs, name, None) or getattr(schema, name)
    fields = MESSAGES[name].fields_by_name

    assert set(fields) == set(kind.model_fields)
    for field in fields.values():
        annotation = kind.model_fields[field.name].annotation
        assert field.json_name == field.name
        if proto_shape(field) == "ListValue":
            assert isinstance(python_shape(annotation), list), field.name
            continue
        assert proto_shape(field) == python_shape(annotation), field.name
        if issubclass(kind, Request):
            assert field.has_presence or field.is_repeated, f"{field.name}: zero would be read as the default"
        elif NoneType in members(annotation):
            assert field.has_presence, f"{field.name}: null would be read as zero"


def test_the_service_has_a_call_for_each_verb_and_keeps_the_released_ones():
    calls = {
        method.name: (method.input_type.name, method.output_type.name, method.server_streaming)
        for method in POOL.FindServiceByName(SERVICE).methods
    }

    for verb in verbs.VERBS:
        assert calls.get(verb.rpc) == ((verb.request or convert.ModelsRequest).__name__, verb.reply.__name__, False)
    assert set(calls) == {"ExplainStream", *(verb.rpc for verb in verbs.VERBS)}
    released = {
        "Choose": ("ChooseRequest", "Choice", False),
        "Probe": ("ProbeRequest", "Probe", False),
        "Predict": ("PredictRequest", "Predictions", False),
        "Explain": ("ExplainRequest", "Explanation", False),
        "ExplainBatch": ("BatchRequest", "BatchReply", False),
        "ExplainStream": ("BatchRequest", "Result", True),
        "Agreement": ("ScoreRequest", "ScoreReply", False),
        "Models": ("ModelsRequest", "ModelList", False),
    }
    assert released.items() <= calls.items()


@pytest.mark.parametrize("verb", [verb for verb in verbs.VERBS if verb.heads], ids=lambda verb: verb.name)
def test_a_models_verb_has_an_example_that_survives_the_wire(verb):
    example = verb.example()

    assert convert.decode(verb.request, convert.encode(example)) == example


TEXTS = st.text(max_size=6)
INDICES = st.integers(0, 2**31 - 1)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


def values(annotation):
    """Any value of a reply's type, so that a new field is covered without a change here."""
    kinds = members(annotation)
    if len(kinds) > 1:
        return st.one_of([values(kind) for kind in kinds])
    kind, origin, arguments = kinds[0], get_origin(kinds[0]), get_args(kinds[0])
    if origin is Literal:
        return st.sampled_from(arguments)
    if origin is list:
        return st.lists(values(arguments[0]), max_size=2)
    if origin is dict:
        return st.dictionaries(*map(values, arguments), max_size=3)
    if issubclass(kind, BaseModel):
        return st.builds(kind, **{name: values(field.annotation) for name, field in kind.model_fields.items()})
    return {str: TEXTS, int: INDICES, float: NUMBERS, bool: st.booleans(), NoneType: st.none()}[kind]


MARKS = INDICES | TEXTS | st.fixed_dictionaries({"start": INDICES, "end": INDICES}, optional={"segment": st.just(1)})
RATIONALES = st.fixed_dictionaries(
    {},
    optional={"span": st.lists(MARKS, max_size=3), "rank": st.lists(MARKS | st.lists(MARKS, max_size=2), max_size=3)},
)
EXPLAIN_FIELDS = st.fixed_dictionaries(
    {"text": TEXTS},
    optional={
        "text_pair": TEXTS,
        "method": st.sampled_from(["auto", "lrp", "leave-one-out"]),
        "words": st.lists(TEXTS, min_size=1, max_size=3),
        "samples": st.integers(2, 65_536),
        "seed": st.integers(0, 2**32 - 1),
        "rationale": RATIONALES,
        "rbo_p": st.floats(0.01, 0.99),
        "settle": st.booleans(),
    },
)
REQUESTS = st.one_of(
    EXPLAIN_FIELDS.map(schema.ExplainRequest.model_validate),
    st.builds(schema.PredictRequest, texts=st.lists(TEXTS | st.lists(TEXTS, min_size=2, max_size=2), max_size=3)),
    st.builds(schema.BatchRequest, items=st.lists(EXPLAIN_FIELDS, max_size=2)),
    st.builds(schema.ScoreRequest, scores=st.lists(NUMBERS | st.none(), min_size=1, max_size=3), rationale=RATIONALES),
)


@given(REQUESTS)
def test_a_request_survives_the_wire(request):
    assert convert.decode(type(request), convert.encode(request)) == request


@settings(max_examples=60)
@given(values(schema.Predictions | schema.Explanation | schema.BatchReply | schema.ScoreReply | schema.ModelList))
def test_a_reply_survives_the_wire(reply):
    assert convert.decode(type(reply), convert.encode(reply)) == reply


@settings(max_examples=20)
@given(values(schema.Explanation | schema.Failure))
def test_a_streamed_result_survives_the_wire(result):
    assert convert.decode_result(convert.encode_result(result)) == result


@given(EXPLAIN_FIELDS)
def test_the_json_of_an_http_request_is_that_of_the_message(fields):
    message = json_format.ParseDict(fields, message_class("ExplainRequest")())

    assert convert.decode(schema.ExplainRequest, message.SerializeToString()) == schema.ExplainRequest(**fields)


@given(st.binary(max_size=24), st.sampled_from([schema.ExplainRequest, schema.PredictRequest, schema.BatchRequest]))
def test_any_bytes_are_a_request_or_invalid_input(data, kind):
    try:
        decoded = convert.decode(kind, data)
    except whyword.InvalidInput:
        return
    assert isinstance(decoded, kind)


def test_a_request_refuses_a_field_that_a_reply_passes_over():
    field_99 = b"\x98\x06\x01"
    models = schema.ModelList(models=[])

    with pytest.raises(whyword.InvalidInput, match="a field is unknown"):
        convert.decode(schema.ExplainRequest, convert.encode(schema.ExplainRequest(text="fin")) + field_99)
    assert convert.decode(schema.ModelList, convert.encode(models) + field_99) == models


def test_nan_is_refused_by_name():
    message = message_class("ExplainRequest")(text="fin", rbo_p=float("nan"))

    with pytest.raises(whyword.InvalidInput, match=r"rbo_p: .*finite"):
        convert.decode(schema.ExplainRequest, message.SerializeToString())
