"""Render a report as one self-contained HTML file, from the Jinja templates in `templates/`.

Autoescaping is on, so a context holds plain text, numbers and figures, and never markup. A new report extends
`base.html`, or `plot_page.html` if it has plots, and is built from the macros in `macros.html`.
"""

from importlib import resources

import jinja2
from markupsafe import Markup

from fashionsim import __version__
from fashionsim.core.wording import counted
from fashionsim.io.saving import FilePath, write_text


def render_page(template: str, /, **context: object) -> str:
    return _ENVIRONMENT.get_template(template).render(context)


def write_page(path: FilePath, template: str, /, **context: object) -> None:
    write_text(path, render_page(template, **context))


def _static(name: str) -> Markup:
    """The text of a style sheet or script in `static/`, to be placed inside the page."""
    return Markup(resources.files(__package__).joinpath("static", name).read_text(encoding="utf-8"))


def _plotly_js() -> Markup:
    from plotly.offline import get_plotlyjs  # slow to import, and some reports have no plot

    return Markup(get_plotlyjs())


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.globals.update(version=__version__, counted=counted, static=_static, plotly_js=_plotly_js)
_ENVIRONMENT.filters.update(thousands="{:,.0f}".format, plus_minus=lambda text: text.replace("+/-", "±"))
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
