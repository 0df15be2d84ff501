"""What a refusal of `parse` says, and which field it names."""

import pytest

from whyword.errors import InvalidInput
from whyword.schema import ExplainRequest, parse, quote_some


def refusal(content):
    with pytest.raises(InvalidInput) as raised:
        parse(ExplainRequest, content)
    return raised.value


@pytest.mark.parametrize(
    ("content", "field", "cause"),
    [
        ({}, "text", "this field is required"),
        ({"text": "a", "samples": 1}, "samples", "must be greater than or equal to 2"),
        ({"text": "a", "sample": 9}, "sample", "unknown field; did you mean samples?"),
        ({"text": "a", "words": ["a", 1]}, "words[1]", "must be a valid string"),
        ({"text": "a", "rationale": {"spans": []}}, "rationale.spans", "unknown field; remove it"),
    ],
)
def test_a_refusal_carries_its_field_apart_from_its_cause(content, field, cause):
    error = refusal(content)

    assert (error.field, error.cause, error.message) == (field, cause, f"{field}: {cause}")


def test_of_several_faults_the_first_gives_the_field_and_the_message_names_three():
    error = refusal({"samples": 1, "seed": -1, "top_k": 0})

    assert error.field == "text"
    assert error.message == (
        "text: this field is required; samples: must be greater than or equal to 2; "
        "seed: must be greater than or equal to 0"
    )


def test_content_that_is_wrong_as_a_whole_has_no_field():
    error = refusal([])

    assert (error.field, error.message) == (None, "the request: must be an object with named fields")


def test_a_list_for_a_message_is_short():
    assert quote_some(["a" * 41, "b", "c"], 2) == f"'{'a' * 39}…', 'b' and 1 more"
