"""What a record asks, in each published format of multiple-choice data. docs/common-sense.md lists the formats."""

from typing import Any, NamedTuple

from whyword.data.corpora.conversion import ForeignRecord
from whyword.data.tables import as_id, as_list
from whyword.data.tables.limits import too_long
from whyword.errors import InvalidInput
from whyword.schema import MOST_CHARACTERS, quote_some

CLOZE_COLUMNS = ("Prompt", "Ans", "Candidate Ans")
"""BMLAMA's."""

_GAP = "<mask>"
_COPA_QUESTIONS = {"cause": "What was the cause?", "effect": "What happened as a result?"}
_MOST_KEYS_QUOTED = 10


class QuestionContent(NamedTuple):
    """The parts of a `Question` that each format stores in its own way. The texts are not yet checked."""

    text: str
    options: tuple[str, ...]
    answer: int | None
    keys: tuple[str, ...] = ()


def is_published_question(record: ForeignRecord) -> bool:
    """Whether a JSON record is a question of CommonsenseQA or COPA, or of their translations."""
    return isinstance(record.get("question"), dict) or {"premise", "choice1", "question"} <= record.keys()


def from_record(record: ForeignRecord) -> QuestionContent:
    """Read a JSON record or a table's row. Its keys tell its format."""
    if isinstance(record.get("question"), dict):
        return _from_commonsense_qa(record)
    if "premise" in record:
        return _from_copa(record)
    if "probes" in record:
        return QuestionContent("", _options(record["probes"]), _answer_index(record.get("truth_id"), "truth_id"))
    if "Candidate Ans" in record or "Prompt" in record:
        return _from_cloze(record["Prompt"], record["Ans"], record["Candidate Ans"])
    return _from_plain_columns(record)


def from_codah(record: ForeignRecord) -> QuestionContent:
    """Read a row of `codah.rows`."""
    _category, prompt, *endings, answer = record["cells"]
    return QuestionContent(prompt, tuple(endings), _answer_index(answer, "the answer"))


def _from_commonsense_qa(record: ForeignRecord) -> QuestionContent:
    choices = record["question"]["choices"]
    keys = tuple(str(choice["label"]) for choice in choices)
    answer_key = record.get("answerKey", "")
    if answer_key != "" and answer_key not in keys:
        cause = f"{quote_some([str(answer_key)])} is none of {quote_some(keys, _MOST_KEYS_QUOTED)}"
        raise InvalidInput(cause, field="answerKey")
    options = tuple(choice["text"] for choice in choices)
    answer = keys.index(answer_key) if answer_key else None
    return QuestionContent(record["question"]["stem"], options, answer, keys)


def _from_copa(record: ForeignRecord) -> QuestionContent:
    if record["question"] not in _COPA_QUESTIONS:
        raise InvalidInput("must be cause or effect", field="question")
    text = f"{record['premise']} {_COPA_QUESTIONS[record['question']]}"
    options = (record["choice1"], record["choice2"])
    return QuestionContent(text, options, _answer_index(record.get("label"), "label"))


def _from_cloze(prompt: str, answer: str, candidate_list: str) -> QuestionContent:
    """A probe, whose options are the prompt with each candidate in its gap."""
    if prompt.count(_GAP) != 1:
        raise InvalidInput(f"it must hold {_GAP} once", field="Prompt")
    candidates = [candidate.strip() for candidate in candidate_list.split(", ")]
    matching = [index for index, candidate in enumerate(candidates) if candidate == answer.strip()]
    if not matching:
        raise InvalidInput(f"{quote_some([answer])} is not among the candidates", field="Ans")
    if len(prompt) * len(candidates) > MOST_CHARACTERS:
        raise too_long("Prompt, once for each candidate")
    statements = tuple(prompt.replace(_GAP, candidate) for candidate in candidates)
    # BMLAMA lists the right one last, and in some languages a wrong one has the same name.
    return QuestionContent("", statements, matching[-1])


def _from_plain_columns(record: ForeignRecord) -> QuestionContent:
    """The answer is the right option's text, or its index."""
    options = _options(record["options"])
    answer = record.get("answer")
    if isinstance(answer, str) and answer.strip() in options:
        answer = options.index(answer.strip())
    return QuestionContent(record.get("question", ""), options, _answer_index(answer, "answer"))


def _options(value: Any) -> tuple[Any, ...]:
    if isinstance(value, str):
        return tuple(as_list(value))
    if isinstance(value, list):
        return tuple(value)
    raise InvalidInput("must be a list of texts", field="options")


def _answer_index(value: Any, field: str) -> int | None:
    if value is None:
        return None
    digits = as_id(value)
    if not digits.isdecimal():
        raise InvalidInput(f"{quote_some([str(value)])} is no option's index from 0", field=field)
    return int(digits)
