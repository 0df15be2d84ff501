"""What every HTML view shares: escaping, the stylesheet, and the two ways to deliver a fragment."""

import base64
import functools
import hashlib
import html
from importlib import resources


@functools.cache
def stylesheet(name: str = "whyword.css") -> str:
    return resources.files("whyword.views").joinpath(name).read_text("utf-8")


def escape(text: str) -> str:
    """Safe in an element or a quoted attribute. A parser would drop a bare NUL and change a bare carriage return."""
    return html.escape(text).replace("\r", "&#13;").replace("\0", "\ufffd")


def embedded(fragment: str) -> str:
    """`fragment` with its styles, for a notebook. MathJax is told to leave a text's dollar signs alone."""
    return f'<div class="whyword tex2jax_ignore mathjax_ignore"><style>{stylesheet()}</style>{fragment}</div>'


def document(fragment: str, *, title: str, styles: str | None = None) -> str:
    """A whole page, whose policy lets it run no script and load nothing. `styles` names a second stylesheet."""
    css = stylesheet() + (stylesheet(styles) if styles else "")
    digest = base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; style-src-attr 'unsafe-inline'; base-uri 'none'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{css}</style></head>\n"
        f'<body class="whyword"><main class="ww-document">{fragment}</main></body></html>\n'
    )
