"""What every HTML view shares: the templates, which escape whatever is put into them, and the stylesheets."""

import base64
import functools
import hashlib
from importlib import resources

import jinja2

from whyword.views.strings import shortened

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("whyword.views"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.filters["shortened"] = shortened


@functools.cache
def stylesheet(name: str = "whyword.css") -> str:
    """The text of one of this folder's stylesheets."""
    return resources.files("whyword.views").joinpath(name).read_text("utf-8")


def all_styles(*more_stylesheets: str) -> str:
    """The stylesheet of every view, and then these."""
    return stylesheet() + "".join(map(stylesheet, more_stylesheets))


def render(template: str, **values: object) -> str:
    """Fill in a file of `templates/`."""
    html = _TEMPLATES.get_template(template).render(values)
    # Autoescaping lets these two through, but a parser would turn the first into a line feed and drop the second.
    return html.replace("\r", "&#13;").replace("\0", "\ufffd")


def render_page(template: str, *more_stylesheets: str, **values: object) -> str:
    """Fill in a template that extends `page.html`: a whole page, which may run no script and load nothing."""
    css = all_styles(*more_stylesheets)
    css_digest = base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()
    return render(template, css=css, css_digest=css_digest, **values)
