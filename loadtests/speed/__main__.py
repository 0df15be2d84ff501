"""Speed ratios from one run, on corpus sentences of 15 to 19 words. Run it on an idle machine.

All parts but `fast` need the `train` extra. docs/benchmarks.md says what `captum` and `lxt` need besides.
"""

import argparse
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from loadtests import corpus
from loadtests.speed import faithfulness, race, sentences
from loadtests.speed.lineup import PARTS, Lineup
from loadtests.timing import cpu_name
from whyword.backends.onnx.devices import thread_count


def main() -> None:
    args = _arguments()
    all_sentences = corpus.read(args.data)
    print(f"{cpu_name()}; threads: {thread_count()}", flush=True)
    with closing(Lineup(args.lxt_python)) as lineup:
        timed_texts = sentences.to_time(lineup.xlmr, all_sentences, args.words)
        matches = [match for part in args.parts for match in lineup.matches(part)]
        times = race.time_in_turns(matches, timed_texts, repeat_seconds=args.repeat)
        race.print_ratios(matches, times)

        judged_texts = sentences.to_judge(all_sentences, args.judged)
        if judged_texts and "captum" in args.parts:
            faithfulness.against_captum(lineup.xlmr, lineup.captum, judged_texts)
        if judged_texts and "lxt" in args.parts:
            faithfulness.against_lxt(lineup.mbert, lineup.lxt, judged_texts)


def _arguments() -> argparse.Namespace:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--lxt-python", type=Path, metavar="FILE", help="the Python of an environment that has LXT")
    parser.add_argument(
        "--words",
        nargs="+",
        type=int,
        choices=corpus.TYPICAL_LENGTHS,
        default=corpus.TYPICAL_LENGTHS,
        help="the lengths to time, one sentence of each",
    )
    parser.add_argument("--repeat", type=float, default=1.5, metavar="SECONDS", help="for each timing (default: 1.5)")
    parser.add_argument("--judged", type=int, default=20, metavar="N", help="sentences for faithfulness (default: 20)")
    args = parser.parse_args()
    if "captum" in args.parts and not find_spec("captum"):
        sys.exit("the part captum needs `pip install captum`; or name other --parts")
    if "lxt" in args.parts and not (args.lxt_python and args.lxt_python.is_file()):
        sys.exit("the part lxt needs --lxt-python, as docs/benchmarks.md shows; or name other --parts")
    return args


if __name__ == "__main__":
    main()
