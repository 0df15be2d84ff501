"""`whyword explain`, `predict`, `choose` and `probe`."""

import argparse
import json
import sys
from typing import Any

from whyword.errors import InvalidInput
from whyword.schema import ChooseRequest, ExplainRequest, Predictions, parse
from whyword_cli import options, terminal


def register(commands: options.Commands) -> None:
    explain = commands.add_parser(
        "explain",
        help="show why a model gives a text its label",
        epilog="A W is a word's text, or its index from 0. A number that stands in the text means that word.",
    )
    explain.add_argument("text", metavar="TEXT", help="the text, or - to read it from standard input")
    explain.add_argument("--text-pair", metavar="TEXT", help="the second text, for a model that reads pairs")
    explain.add_argument("--options", nargs="+", metavar="OPTION", help="for multiple choice; TEXT is the question")
    options.add_model(explain)
    explain.add_argument("--span", nargs="+", metavar="W", help="the words or phrases that a person marked")
    explain.add_argument("--rank", nargs="+", metavar="W", help="the person's words, strongest first")
    explain.add_argument("--rationale", metavar="JSON", help="a rationale as the API takes it, for ties and ranges")
    explain.add_argument("--words", nargs="+", metavar="WORD", help="your own units, in order")
    options.add_explain_options(explain)
    explain.add_argument("--json", action="store_true", help="print the explanation as the API returns it")
    explain.set_defaults(run=_explain)

    predict = commands.add_parser("predict", help="classify texts")
    predict.add_argument("texts", nargs="+", metavar="TEXT", help="a text, or - to read one from standard input")
    predict.add_argument("--text-pair", metavar="TEXT", help="the second text of each pair")
    options.add_model(predict)
    options.add_long_text(predict)
    predict.add_argument("--json", action="store_true", help="print the predictions as the API returns them")
    predict.set_defaults(run=_predict)

    choose = commands.add_parser("choose", help="pick the best of several options")
    choose.add_argument("question", metavar="QUESTION", help="the question, or - to read it from standard input")
    choose.add_argument("options", nargs="+", metavar="OPTION")
    options.add_model(choose, options.CHOOSER)
    options.add_long_text(choose)
    choose.add_argument("--json", action="store_true", help="print the choice as the API returns it")
    choose.set_defaults(run=_choose)

    probe = commands.add_parser("probe", help="rank statements by how likely a masked language model finds them")
    probe.add_argument("statements", nargs="+", metavar="STATEMENT")
    options.add_model(probe, "xlmr")
    options.add_masking(probe)
    probe.add_argument("--json", action="store_true", help="print the statements as the API returns them")
    probe.set_defaults(run=_probe)


def _explain(args: argparse.Namespace) -> None:
    text = _text(args.text)
    fields = {"text_pair": args.text_pair, "words": args.words, "rationale": _rationale(args, text)}
    fields |= options.explain_options(args) | ({"options": args.options} if args.options else {})
    parse(ExplainRequest, {"text": text, **fields})  # A wrong flag is refused before a model takes seconds to load.
    explanation = options.open_model(args, options.CHOOSER if args.options else None).explain(text, **fields)
    if args.json:
        print(explanation.model_dump_json())
    else:
        terminal.show_explanation(explanation)


def _predict(args: argparse.Namespace) -> None:
    texts = [_text(text) for text in args.texts]
    items = texts if args.text_pair is None else [[text, args.text_pair] for text in texts]
    served_name = args.model if args.url else None
    predictions = options.open_model(args).predict(items, long_text=args.long_text, model=served_name)
    if args.json:
        print(Predictions(predictions=predictions).model_dump_json())
    else:
        terminal.show_predictions(texts, predictions)


def _choose(args: argparse.Namespace) -> None:
    request = parse(ChooseRequest, {"question": _text(args.question), "options": args.options})
    model = options.open_model(args, options.CHOOSER)
    served_name = args.model if args.url else None
    choice = model.choose(request.question, request.options, long_text=args.long_text, model=served_name)
    if args.json:
        print(choice.model_dump_json())
    else:
        terminal.show_choice(request.options, choice)


def _probe(args: argparse.Namespace) -> None:
    model = options.open_model(args, "xlmr")
    probe = model.probe(args.statements, masking=args.masking, model=args.model if args.url else None)
    if args.json:
        print(probe.model_dump_json())
    else:
        terminal.show_probe(probe)


def _text(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"standard input is not UTF-8 at byte {error.start}; convert it") from error


def _rationale(args: argparse.Namespace, text: str) -> Any:
    if args.rationale is not None:
        if args.span or args.rank:
            raise InvalidInput("give --rationale, or --span and --rank, but not both")
        try:
            return json.loads(args.rationale)
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"--rationale is not JSON: {error}") from error
    if not args.span and not args.rank:
        return None
    from whyword.text.words import split_words

    passage = text, args.text_pair or ""
    written = {word.text(passage) for word in split_words(passage)}
    return {
        field: marks and [int(mark) if mark.isdecimal() and mark not in written else mark for mark in marks]
        for field, marks in (("span", args.span), ("rank", args.rank))
    }
