"""The pieces of a study. Every string is text, and is escaped, unless it is `Markup`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import NamedTuple

from aerialscan.pages.study import wording

MOST_ROWS = 400
"""Of a table. That is ten printed pages, and more belong in a spreadsheet."""
_FEW_ROWS = 10
"""No page break falls within so few."""


class Markup(str):
    """HTML that only `tag` and `joined` make."""


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(part) for part in parts))


def tag(name: str, *content: str, **attributes: object) -> Markup:
    """`tag("p", "a < b", class_="note")`. Other underscores in an attribute's name stand for hyphens."""
    written = "".join(
        f' {key.removesuffix("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{written}>{joined(content)}</{name}>")


def note(*sentences: str) -> Markup:
    return tag("p", " ".join(filter(None, sentences)), class_="note")


def table(
    name: str, caption: str, headings: Sequence[str], rows: Iterable[Sequence[str]], total: Sequence[str] = ()
) -> Markup:
    """The first column names the row, and the others are figures. `rows` come most important first."""

    def row(cells: Sequence[str], **attributes: str) -> Markup:
        figures = (
            tag("td", cell, class_="unknown") if cell == wording.UNKNOWN else tag("td", cell)
            for cell in cells[1:]
        )
        return tag("tr", tag("th", tag("bdi", cells[0]), scope="row"), *figures, **attributes)

    body = [row(cells) for cells in islice(rows, MOST_ROWS + 1)]
    if not body:
        return Markup()
    if len(body) > MOST_ROWS:
        del body[-1]
        more = f"These are the first {MOST_ROWS} rows. An export of the result has them all."
        body.append(tag("tr", tag("td", more, colspan=len(headings), class_="more")))
    if total:
        # In the body, since a footer would be printed again on every page.
        body.append(row(total, class_="total"))
    head = tag("thead", tag("tr", *(tag("th", heading, scope="col") for heading in headings)))
    return tag(
        "div",
        tag("table", tag("caption", caption), head, tag("tbody", *body), id=name),
        class_="table short" if len(body) <= _FEW_ROWS else "table",
    )


class KeyFigure(NamedTuple):
    value: str
    meaning: str


@dataclass
class Chapter:
    """Its key figures and findings go on the first screen. Without a body it gets no section."""

    title: str
    key_figures: list[KeyFigure] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    body: list[Markup] = field(default_factory=list)
