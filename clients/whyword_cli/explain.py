"""`whyword explain`, `choose` and `probe`."""

import argparse
import json
from typing import Any

from whyword.defaults import DEFAULT_CHOOSER, DEFAULT_MODEL, DEFAULT_PROBER
from whyword.errors import InvalidInput
from whyword.schema import ChooseRequest, ExplainRequest, parse
from whyword_cli import options, replies, standard_streams


def register(commands: options.Commands) -> None:
    explain = commands.add_parser(
        "explain",
        help="show why a model gives a text its label",
        epilog="A W is a word's text, or its index from 0. A number that stands in the text means that word.",
    )
    explain.add_argument("text", metavar="TEXT", help="the text, or - to read it from standard input")
    explain.add_argument(
        "--text-pair", metavar="TEXT", help="the second text, for a model that reads pairs, such as a passage"
    )
    explain.add_argument("--options", nargs="+", metavar="OPTION", help="for multiple choice; TEXT is the question")
    options.add_model(explain)
    explain.add_argument("--span", nargs="+", metavar="W", help="the words or phrases that a person marked")
    explain.add_argument("--rank", nargs="+", metavar="W", help="the person's words, strongest first")
    explain.add_argument("--rationale", metavar="JSON", help="a rationale as the API takes it, for ties and ranges")
    explain.add_argument("--words", nargs="+", metavar="WORD", help="your own units, in order")
    options.add_explain_options(explain)
    explain.add_argument("--json", action="store_true", help="print the explanation as the API returns it")
    explain.set_defaults(run=_explain)

    choose = commands.add_parser("choose", help="pick the best of several options")
    choose.add_argument("question", metavar="QUESTION", help="the question, or - to read it from standard input")
    choose.add_argument("options", nargs="+", metavar="OPTION")
    options.add_model(choose, DEFAULT_CHOOSER)
    options.add_long_text(choose)
    choose.add_argument("--json", action="store_true", help="print the choice as the API returns it")
    choose.set_defaults(run=_choose)

    probe = commands.add_parser("probe", help="rank statements by how likely a masked language model finds them")
    probe.add_argument("statements", nargs="+", metavar="STATEMENT")
    options.add_model(probe, DEFAULT_PROBER)
    options.add_masking(probe)
    probe.add_argument("--json", action="store_true", help="print the statements as the API returns them")
    probe.set_defaults(run=_probe)


def _explain(args: argparse.Namespace) -> None:
    text = standard_streams.text_of(args.text)
    fields: dict[str, Any] = options.explain_options(args) | {
        "text_pair": args.text_pair,
        "options": args.options,
        "words": args.words,
        "rationale": _rationale(args, text),
        "model": options.served_name(args),
    }
    # A wrong flag is refused before a model takes seconds to load.
    request = parse(ExplainRequest, {"text": text, **fields})
    if not args.url:
        from whyword.workflows.models import require_known_method

        require_known_method(request.method, args.model)
    model = options.open_model(args, DEFAULT_CHOOSER if args.options else DEFAULT_MODEL)
    explanation = model.explain(text, **fields)
    if args.json:
        print(explanation.model_dump_json())
    else:
        replies.show_explanation(explanation)


def _choose(args: argparse.Namespace) -> None:
    request = parse(ChooseRequest, {"question": standard_streams.text_of(args.question), "options": args.options})
    model = options.open_model(args, DEFAULT_CHOOSER)
    choice = model.choose(request.question, request.options, long_text=args.long_text, model=options.served_name(args))
    if args.json:
        print(choice.model_dump_json())
    else:
        replies.show_choice(request.options, choice)


def _probe(args: argparse.Namespace) -> None:
    model = options.open_model(args, DEFAULT_PROBER)
    probe = model.probe(args.statements, masking=args.masking, model=options.served_name(args))
    if args.json:
        print(probe.model_dump_json())
    else:
        replies.show_probe(probe)


def _rationale(args: argparse.Namespace, text: str) -> Any:
    if args.rationale is not None:
        if args.span or args.rank:
            raise InvalidInput("give --rationale, or --span and --rank, but not both")
        try:
            return json.loads(args.rationale)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"it is not JSON: {error}", field="rationale") from error
    if not args.span and not args.rank:
        return None
    from whyword.text.words import split_words

    passage = text, args.text_pair or ""
    words = {word.text(passage) for word in split_words(passage)}
    return {"span": _marks(args.span, words), "rank": _marks(args.rank, words)}


def _marks(arguments: list[str] | None, words: set[str]) -> list[int | str] | None:
    """A number is an index, unless it is one of the text's words."""
    if arguments is None:
        return None
    return [int(argument) if argument.isdecimal() and argument not in words else argument for argument in arguments]
