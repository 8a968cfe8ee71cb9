"""The self-contained HTML page of every report: no script, and nothing fetched.

    html = page("Scale sweep", "450 pictures", [
        Section("Accuracy", [Tiles([Tile("Top-1", "91.4%")]), plot(draw), Table(columns, rows)]),
    ])
    save_page(path, html)

A report with its own layout has a template that extends `page.html`, and calls `render`.
"""

import base64
import functools
import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from edgeid.files.atomic import write_atomically
from edgeid.record import percent_text, timestamp

if TYPE_CHECKING:
    import jinja2
    from matplotlib.axes import Axes

# Okabe and Ito's hues, which colour-blind readers can tell apart, after the page's own green.
COLOURS = ("#1d6b4f", "#d55e00", "#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#6b6f6a")
_WORDS = {"no_subject": "Nothing seen", "no_leaf": "No leaf found", "border": "Too much border"}


@dataclass(frozen=True)
class Tile:
    """One headline figure, with its label above and a note below."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Tiles:
    """A row of headline figures."""

    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Bar:
    """A table cell that shows a share from 0 to 1 as a bar, beside its text."""

    share: float
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """Rows of cells under named columns.

    A column whose name starts with `>` is aligned to the right, as in `print_table`.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True)
class Plot:
    """A drawing that `plot` has made."""

    svg: Markup
    caption: str = ""


Block = str | Tiles | Table | Plot


@dataclass(frozen=True)
class Section:
    """A titled part of a page.

    A plain string among the blocks is a paragraph. Plots that follow each other share a row.
    """

    title: str
    blocks: Sequence[Block]


def page(title: str, lead: str, sections: Sequence[Section]) -> str:
    return render("page.html", title=title, lead=lead, sections=sections)


def render(template: str, **values: Any) -> str:
    made = timestamp()[:16].replace("T", " ")
    return _templates().get_template(template).render(made=made, **values)


def plot(
    draw: "Callable[[Axes], object]", caption: str = "", inches: tuple[float, float] = (4.8, 3.3)
) -> Plot:
    """Call `draw` with axes in the page's style. A plot up to 5 inches wide takes half a row."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {
        "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#9aa19b",
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e8ebe7",
        "font.size": 9,
        "legend.frameon": False,
        "svg.fonttype": "none",  # the browser sets the text, so every script has its glyphs
        "text.parse_math": False,  # a name with dollar signs stays text
    }
    svg = io.StringIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=inches, layout="constrained")
        axes = figure.subplots()
        draw(axes)
        _plain_log_labels(axes)
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)
    text = svg.getvalue()
    return Plot(Markup(text[text.index("<svg") :]), caption)


def data_url(picture: bytes) -> str:
    """Return a PNG or JPEG as the `src` of an image."""
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def save_page(path: Path, html: str) -> None:
    """Write a page whole or not at all."""
    with suppress(OSError):  # writing names the cause
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, html.encode(errors="backslashreplace"))


def _plain_log_labels(axes: "Axes") -> None:
    """Matplotlib labels a logarithmic axis in mathtext, which is switched off here."""
    from matplotlib import ticker

    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
            low, high = sorted(axis.get_view_interval())
            if high < 100 * low:
                axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(lambda value, _: short_number(value))
            axis.set_minor_formatter(ticker.NullFormatter())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def code_text(code: str) -> str:
    """Return a status, a reason or a declaration's result as a person would say it."""
    return _WORDS.get(code) or code.replace("_", " ").capitalize()


def short_number(value: float) -> str:
    """Return a count in three digits: 531000 is `531 k`."""
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g} {prefix}"
    return f"{value:.3g}"


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2  # commands that only print tables start sooner without it

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeid.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["version"] = version("edgeid")
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["percent"] = percent
    templates.filters["percent_text"] = percent_text
    templates.filters["short"] = short_number
    templates.filters["words"] = code_text
    templates.filters["css"] = lambda text: "".join(f"\\{ord(letter):06x}" for letter in text)
    return templates
