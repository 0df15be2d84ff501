"""Which files an output may replace. docs/commands.md states the rules."""

import re
from dataclasses import dataclass
from pathlib import Path

from whyword.data.files import require_writable, storing, write_text
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput

_OPENING_BYTES = 4096
# JSON in any Unicode encoding, which covers data, results, records and a model's settings; or a page of whyword's.
_WORTH_KEEPING = re.compile(rb'[^\w<"]*"|<!doctype.*<title>whyword', re.DOTALL)


@dataclass(frozen=True)
class OutputKind:
    """One kind of file that is written anew by each run."""

    name: str
    """What a message calls it."""
    opening: bytes
    """A regular expression for the start of such a file, in every format so far."""
    suffixes: tuple[str, ...] = ()
    """A file with one of these counts as meant for this output, unless it holds something that is worth keeping."""

    def write(self, target: Path, text: str) -> None:
        """Replace `target` in one step, unless `require_room` refuses it."""
        self.require_room(target)
        write_text(target, text)

    def require_room(self, target: Path) -> None:
        """Refuse a target whose content would be lost. Commands call it before their work too."""
        require_writable(target)
        if target.is_dir():
            raise InvalidInput(f"{target} is a folder; name a file")
        if target.is_file() and not is_stream(target) and not self._may_replace(target):
            raise InvalidInput(
                f"{target} is in the way: it is no {self.name}, and would be written over; "
                "remove it, or name another output",
                code="output_exists",
            )

    def _may_replace(self, target: Path) -> bool:
        with storing(target), target.open("rb") as file:
            opening = file.read(_OPENING_BYTES)
        if not opening or re.match(self.opening, opening, re.DOTALL):
            return True
        # A file with a second name may be a user's data under that one.
        has_one_name = target.stat().st_nlink == 1
        has_fitting_suffix = target.resolve().suffix.lower() in self.suffixes
        return has_one_name and has_fitting_suffix and not _WORTH_KEEPING.match(opening)


def _json_with(second_key: bytes, later_key: bytes) -> bytes:
    """A pattern for a JSON object that starts with `format` and `second_key`, and then has `later_key`."""
    return rb'\{\s*"format":\s*\d+,\s*"%b":.*"%b":' % (second_key, later_key)


def _versioned_json_with(third_key: bytes) -> bytes:
    """A pattern for a JSON object that starts with `format`, `version` and `third_key`."""
    return rb'\{\s*"format":\s*\d+,\s*"version":\s*"[^"]*",\s*"%b":' % third_key


_JSON = (".json",)
_HTML = (".html", ".htm")

AUDIT_FIGURES = OutputKind("audit in JSON", _versioned_json_with(b"alpha"), _JSON)
AUDIT_PAGE = OutputKind("audit in HTML", rb"<!doctype.*<title>whyword audit", _HTML)
DEBUG_FIGURES = OutputKind("debug report in JSON", _versioned_json_with(b"debugged"), _JSON)
DEBUG_PAGE = OutputKind("debug report in HTML", rb"<!doctype.*<title>whyword debug", _HTML)
EXPLANATION_PAGE = OutputKind("page of an explanation", rb"<!doctype.*<title>whyword: ", _HTML)
EVALUATION = OutputKind("evaluation", _json_with(b"model", b"verb"), _JSON)
FORWARD_SCORE = OutputKind("score of a forward study", _json_with(b"blank", b"languages"), _JSON)
CALIBRATOR = OutputKind("calibrator", _json_with(b"fingerprint", b"texts"))
PROBES = OutputKind("probe corpus", rb'\{"id": "[0-9a-f]{16}", "lang": ')
MCP_INSTANCES = OutputKind("file of MCP instances", rb'\{"id": [^\n]*, "truth_id": \d+, "langs": ')
PROTOCOL_TABLES = OutputKind("table of an experiment on protocols", rb"## Table 4\. ")
CONTRASTIVE_TABLES = OutputKind("table of an experiment on MCP", rb"## Accuracy in percent")
