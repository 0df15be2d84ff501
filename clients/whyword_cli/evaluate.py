"""`whyword evaluate`."""

import argparse
import logging
from pathlib import Path
from statistics import fmean

import whyword
from whyword.data.overwriting import EVALUATION
from whyword_cli import options, terminal

log = logging.getLogger("whyword")


def register(commands: options.Commands) -> None:
    evaluate = commands.add_parser(
        "evaluate",
        help="accuracy by language, on questions or on probes",
        epilog="With --predictions, run the same command again to resume.",
    )
    evaluate.add_argument("data", type=Path, nargs="+", metavar="DATA", help="files of questions or probes, or folders")
    options.add_model(evaluate, f"{options.CHOOSER}, or xlmr for probes")
    options.add_question_flags(evaluate)
    options.add_masking(evaluate)
    evaluate.add_argument("--predictions", type=Path, metavar="FILE.jsonl", help="write each row's answer")
    evaluate.add_argument("--json", type=Path, metavar="FILE", help="write the figures, unrounded")
    evaluate.set_defaults(run=_evaluate)


def _evaluate(args: argparse.Namespace) -> None:
    from whyword.data.corpora.questions import read_questions
    from whyword.views.grids import Grid, interval, percent
    from whyword.workflows.answering import evaluate

    options.require_apart([args.json, args.predictions], args.data)
    if args.json:
        EVALUATION.require_room(args.json)
    questions = read_questions(args.data, subset=args.subset, max_options=args.max_options)
    if not args.predictions and all(question.answer is None for question in questions):
        raise whyword.InvalidInput("no row has an answer to score; give --predictions FILE.jsonl to write the model's")
    probing = not any(question.text or question.keys for question in questions)
    model = options.open_model(args, "xlmr" if probing else options.CHOOSER)
    if isinstance(model, whyword.Model):
        info = model.info()
    else:
        info = options.served(model.models(), args.model, "probe" if probing else "choose")
    found = evaluate(questions, model, info, predictions=args.predictions, masking=args.masking)

    if args.json:
        EVALUATION.write(args.json, found.model_dump_json(indent=2) + "\n")
    rows = [
        [
            each.language or "(none)",
            f"{each.count:,}",
            interval(each.accuracy),
            interval(each.shortest),
            percent(each.chance),
        ]
        for each in found.languages
    ]
    scored = [(e.accuracy.mean, e.shortest.mean, e.chance) for e in found.languages if e.accuracy and e.shortest]
    if scored[1:]:
        rows.append(["mean", "", *(percent(fmean(column)) for column in zip(*scored, strict=True))])
    head = ["language", "rows", "accuracy" if found.verb == "choose" else "hits at 1", "shortest", "chance"]
    terminal.show_grid(Grid(head, rows), f"{info.name}: percent with 95% intervals")
    if scored and (open_rows := sum(question.answer is None for question in questions)):
        log.warning("%d rows have no answer, and are left out of the figures", open_rows)
    if args.predictions:
        log.info("%s holds all %d answers", args.predictions, len(questions))
