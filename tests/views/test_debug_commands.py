"""The commands at the end of the report of `debug`, as a shell and the real parser read them."""

import argparse
import ast
import inspect
import shlex
import subprocess
from pathlib import Path

import pytest

import whyword
from tests.views import debug_reports as made
from tests.views.debug_reports import debug_report, finding
from whyword.text.phrases import Phrase
from whyword.views.debugging import names
from whyword.views.debugging.next_steps import next_steps
from whyword.workflows.debugging.options import as_arguments
from whyword.workflows.reading import ReadingOptions
from whyword_cli import debug, debug_summary, layout, repair

AWKWARD_WORDS = ["$(x)", "-x", "--", "--model", "it's", "five stars", "*", "!!", "מאומת", "-1"]


def commands_of(report):
    return [names.plain("\n".join(step.command)) for step in next_steps(report) if step.command]


def parsed(command):
    """`sh` splits it, so that the quoting is not judged by the module that wrote it."""
    split = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True)
    program, *arguments = split.stdout.split("\0")[:-1]
    assert program == "whyword"
    parser = argparse.ArgumentParser()
    subcommands = parser.add_subparsers()
    debug.register(subcommands)
    repair.register(subcommands)
    return parser.parse_args(arguments)


def test_the_top_word_is_an_example_to_confirm_and_the_proof_follows():
    report = debug_report(slices=[made.part(by, "a") for by in ("source", "script", "language", "length")])

    assert commands_of(report) == [
        "whyword repair TRAINING_TABLE ./m-repaired --model ./m --gold-map 0=down --ignore verified",
        "whyword debug reviews.csv --model ./m-repaired --against ./m --by source --gold-map 0=down --ignore verified",
    ]
    assert "First decide whether “verified” ought to matter" in str(report)


@pytest.mark.parametrize("word", AWKWARD_WORDS)
def test_a_word_stays_a_word(word):
    report = debug_report(ignored=[made.ignored("kept", moves=False)], causes_errors=[finding(word)])

    for command in commands_of(report):
        assert list(map(Phrase.of, parsed(command).ignore)) == [Phrase.of("kept"), Phrase.of(word)]


@pytest.mark.parametrize("trainable", [True, False])
def test_both_commands_read_the_table_as_debug_did(trainable):
    reading = {f"{field}_column": f"-my  {field}" for field in layout.TEXT_COLUMNS}
    reading |= {"gold_map": {"-1": "down", "1": "far up"}, "skip_columns": ["a", "b"], "encoding": "cp1251"}
    reading |= {"sheet": "May", "format": "table", "default_language": "da", "joined": Path("dev.txt")}
    in_python_alone = dict.fromkeys(ReadingOptions.model_fields.keys() - reading.keys(), "a")
    in_python_alone |= {"subset": 50, "span_unit": "word"}
    arguments = as_arguments("-my reviews.csv", "-m", ReadingOptions(**reading, **in_python_alone))

    repairing, proving = map(parsed, commands_of(debug_report(arguments=arguments, trainable=trainable)))

    assert layout.reading_options(repairing) == layout.reading_options(proving) == reading
    assert (str(repairing.table), str(proving.table)) == ("TRAINING_TABLE", "-my reviews.csv")
    assert proving.against == "-m"
    assert repairing.table_only is not trainable
    assert (repairing.model, str(repairing.output)) == (("-m", "-m-repaired") if trainable else (None, "edited.csv"))


@pytest.mark.parametrize(
    ("changes", "ignored"),
    [
        ({"causes_errors": []}, "WORD"),
        ({"ignored": [made.ignored("shop", moves=True)], "gate": made.gate(passed=False)}, "shop"),
        ({"ignored": [made.ignored("Verified", moves=False)]}, "Verified WORD"),
        ({"gate": made.gate(passed=False)}, None),
        ({"gate": made.gate(passed=True)}, None),
        ({"finished": False}, None),
    ],
)
def test_only_a_word_that_causes_errors_or_was_named_is_put_into_a_repair(changes, ignored):
    commands = commands_of(debug_report(**changes))

    assert [command.partition("--ignore ")[2] for command in commands] == ([ignored] * 2 if ignored else [])


@pytest.mark.parametrize("trainable", [True, False])
def test_without_arguments_the_calls_are_python_that_fits_the_functions(trainable):
    import whyword_training.repair

    word = 'it\'s "so"'
    report = debug_report(arguments=None, trainable=trainable, causes_errors=[finding(word)])

    importing, *calls = ast.parse("\n".join(commands_of(report))).body

    assert importing.module == whyword_training.repair.__name__
    functions = [getattr(whyword_training.repair, importing.names[0].name), whyword.workflows.debug]
    for function, statement in zip(functions, calls, strict=True):
        keywords = {keyword.arg: keyword.value for keyword in statement.value.keywords}
        inspect.signature(function).bind(*statement.value.args, **keywords)
        assert keywords.keys() <= inspect.signature(function).parameters.keys()
        assert ast.literal_eval(keywords["ignore"]) == [word]


def test_a_narrow_terminal_gets_each_command_on_one_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    report = debug_report()

    debug_summary.show(report)

    printed = [shlex.split(line) for line in capsys.readouterr().out.splitlines() if line.startswith("  whyword")]
    assert printed == list(map(shlex.split, commands_of(report)))
    assert len(printed) == 2
