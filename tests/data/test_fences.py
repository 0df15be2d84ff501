"""Tables that were pasted from a chat with their Markdown fences."""

import pytest

from whyword.data.tables import Table
from whyword.data.tables.rewriting import rewrite_table


def read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    return [(row.fields.get("text"), row.fault) for row in Table(tmp_path / name, ("id", "text", "gold"))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", "```csv\nid,text\n1,good\n2,bad\n```\n"),
        ("in.csv", "Here it is:\n\n```\ntext,id\ngood,1\nbad,2\n```"),
        ("in.csv", "text,id\ngood,1\nbad,2\n```\n"),
        ("in.csv", "~~~ csv\ntext\ngood\nbad\n~~~\n"),
        ("in.csv", "```csv\nid,text\n1,good\n```\n\n```csv\nid,text\n2,bad\n```\n"),
        ("in.tsv", "```tsv\r\ntext\tid\r\ngood\t1\r\nbad\t2\r\n```\r\n"),
        ("in.txt", "```csv\nid,text\n1,good\n2,bad\n```\n"),
        ("in.txt", "\n```\ngood\nbad\n```\n"),
        ("in.jsonl", '```jsonl\n{"text": "good"}\n{"text": "bad"}\n```\n'),
    ],
)
def test_fences_are_no_rows(tmp_path, name, content):
    assert read(tmp_path, name, content) == [("good", None), ("bad", None)]


@pytest.mark.parametrize(("name", "header"), [("in.csv", "text\n"), ("in.txt", "")])
def test_a_remark_after_the_closing_fence_fails_as_a_row(tmp_path, name, header):
    first, (_, fault) = read(tmp_path, name, f"```\n{header}good\n```\nHope this helps!\n")

    assert first == ("good", None)
    assert "after the closing ```" in fault


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("in.csv", 'text,id\n```,1\n"Try\n```\nls\n```",2\n```,\n', ["```", "Try\n```\nls\n```", "```"]),
        ("in.csv", '```csv\ntext,id\n"Try\n```\nls",1\ngood,2\n```\n', ["Try\n```\nls", "good"]),
        ("in.csv", "text\ngood\n```\n", ["good", "```"]),
        ("in.txt", "Try\n```\nls\n", ["Try", "```", "ls"]),
    ],
)
def test_a_fence_that_belongs_to_the_texts_stays(tmp_path, name, content, texts):
    assert read(tmp_path, name, content) == [(text, None) for text in texts]


def test_an_edited_copy_has_no_fences(tmp_path):
    (tmp_path / "in.csv").write_text("```csv\ntext\ngood film\n```\n")

    rewrite_table(Table(tmp_path / "in.csv", ["text"]), ["text"], [{"text": "film"}], tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text("utf-8-sig") == "text\nfilm\n"
