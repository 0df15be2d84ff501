"""`whyword corpus` and `whyword mcp`."""

import argparse
import logging
import re
from pathlib import Path

from whyword.data.files import write_text
from whyword.data.streams import is_stream
from whyword.errors import InvalidInput
from whyword_cli import layout, options, translate

log = logging.getLogger("whyword")

_PLAN = ("source", "masker", "encoder", "distractors", "ranks", "threshold", "seed", "device")


def register(commands: options.Commands) -> None:
    corpus = commands.add_parser(
        "corpus", help="build parallel probes from true assertions", epilog="Run the same command again to resume."
    )
    corpus.add_argument("assertions", type=Path, metavar="ASSERTIONS", help="one a line, or a table with a text column")
    corpus.add_argument("output", type=Path, metavar="FOLDER", help="for a mickey_CODE.jsonl in each language")
    corpus.add_argument("--to", nargs="+", default=[], metavar="CODE", help="the languages to translate into")
    corpus.add_argument("--from", dest="source", default="en", metavar="CODE", help="(default: en)")
    translate.add_translator_flags(corpus, "--translator")
    corpus.add_argument("--masker", metavar="M", help="fills in the swapped words (default: FacebookAI/roberta-base)")
    corpus.add_argument("--encoder", metavar="M", help="compares meanings (default: a multilingual Sentence-BERT)")
    corpus.add_argument("--distractors", type=int, metavar="N", help="(default: 4)")
    corpus.add_argument("--ranks", type=int, nargs=2, metavar="N", help="the masker's guesses to use (default: 20 100)")
    corpus.add_argument("--threshold", type=float, help="the least cosine after translating back (default: 0.75)")
    corpus.add_argument("--seed", type=int, metavar="N", help="(default: 0)")
    layout.add_flags(corpus, ("text",))
    corpus.set_defaults(run=_corpus)

    mcp = commands.add_parser("mcp", help="make instances for multilingual contrastive pre-training")
    mcp.add_argument("data", type=Path, nargs="+", metavar="DATA", help="a parallel probe corpus: files or a folder")
    mcp.add_argument("--output", type=Path, required=True, metavar="FILE.jsonl", help="for `train --task choice`")
    mcp.add_argument("--options", type=int, default=8, metavar="N", help="statements an instance (default: 8)")
    mcp.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    options.add_subset(mcp)
    mcp.set_defaults(run=_mcp)


def _corpus(args: argparse.Namespace) -> None:
    from whyword.data.tables import Table
    from whyword.schema import ExplainRequest, parse

    if odd := [code for code in (args.source, *args.to) if not re.fullmatch(r"[\w-]+", code)]:
        raise InvalidInput(f"{odd[0]!r} is no language code; write one such as da")
    assertions = []
    for row in Table(args.assertions, ["text"], layout.from_flags(args)):
        if row.fault or not isinstance(row.fields.get("text"), str):
            raise InvalidInput(f"{args.assertions}, {row.place}: {row.fault or 'it has no text'}", code="invalid_file")
        assertions.append(parse(ExplainRequest, {"text": row.fields["text"]}).text.strip())
    if not assertions:
        raise InvalidInput(f"{args.assertions}: it holds no rows", code="invalid_file")
    options.require_torch()
    from whyword_training.mickey import CorpusPlan, build
    from whyword_training.translation import Translator

    plan = CorpusPlan(**{name: value for name in _PLAN if (value := getattr(args, name)) is not None})
    settings = translate.translator_options(args)
    counts = build(
        assertions, args.to, args.output, plan, lambda source, target: Translator(source, target, **settings)
    )
    said = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count or fate == "kept")
    log.info("%s: %s. No model knows that a distractor is false, so read them", args.output, said)


def _mcp(args: argparse.Namespace) -> None:
    from whyword.data.corpora.questions import read_questions
    from whyword_training.mcp import instances

    options.require_apart([args.output], args.data)
    text = instances(read_questions(args.data, subset=args.subset), options=args.options, seed=args.seed)
    is_taken = args.output.exists() and not is_stream(args.output)
    if is_taken and (args.output.is_dir() or args.output.read_bytes() not in (b"", text.encode())):
        raise InvalidInput(f"{args.output} is in the way; remove it, or name another output", code="output_exists")
    write_text(args.output, text)
    log.info("%s holds %d instances", args.output, text.count("\n"))
