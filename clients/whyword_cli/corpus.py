"""`whyword corpus` and `whyword mcp`."""

import argparse
import logging
from pathlib import Path

from whyword_cli import layout, options, translate

log = logging.getLogger("whyword")

_PLAN_FLAGS = ("source", "masker", "encoder", "distractors", "ranks", "threshold", "seed", "device")


def register(commands: options.Commands) -> None:
    _register_corpus(commands)
    _register_mcp(commands)


def _register_corpus(commands: options.Commands) -> None:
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


def _register_mcp(commands: options.Commands) -> None:
    mcp = commands.add_parser("mcp", help="make instances for multilingual contrastive pre-training")
    mcp.add_argument("data", type=Path, nargs="+", metavar="DATA", help="a parallel probe corpus: files or a folder")
    mcp.add_argument("--output", type=Path, required=True, metavar="FILE.jsonl", help="for `train --task choice`")
    mcp.add_argument("--options", type=int, default=8, metavar="N", help="statements an instance (default: 8)")
    mcp.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    options.add_subset(mcp)
    mcp.set_defaults(run=_mcp)


def _corpus(args: argparse.Namespace) -> None:
    from whyword_training.mickey import CorpusPlan, build_corpus

    flags = {name: getattr(args, name) for name in _PLAN_FLAGS}
    settings = {name: value for name, value in flags.items() if value is not None}
    plan = CorpusPlan(translator=translate.translator_options(args), **settings)
    options.require_torch()
    counts = build_corpus(args.assertions, args.output, languages=args.to, plan=plan, layout=layout.from_flags(args))

    dropped = {
        "had too few distractors": counts.too_few_distractors,
        "had statements that translate alike": counts.translated_alike,
        "changed their meaning in translation": counts.changed_in_meaning,
    }
    parts = [f"{counts.kept:,} kept"]
    parts += [f"{count:,} {reason}" for reason, count in dropped.items() if count]
    log.info("%s: %s. No model knows that a distractor is false, so read them", args.output, ", ".join(parts))


def _mcp(args: argparse.Namespace) -> None:
    from whyword_training.mcp import write_instances

    count = write_instances(args.data, args.output, options=args.options, seed=args.seed, subset=args.subset)
    log.info("%s holds %d instances", args.output, count)
