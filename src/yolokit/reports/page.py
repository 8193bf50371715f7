"""Building HTML from parts. A plain string is always text; only `Html` is taken as markup."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STATIC = Path(__file__).parent / "static"


class Html(str):
    """Markup that is ready to be written as it is."""

    __slots__ = ()


def join(parts: Iterable[object]) -> Html:
    """Parts one after another. All but `Html` is escaped, and None is left out."""
    texts = (p if isinstance(p, Html) else escape(str(p)) for p in parts if p is not None)
    return Html("".join(texts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. In attribute names `_` stands for `-`, and `class_` for `class`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(_attribute_text(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    closing = "" if name in ("img", "meta", "link") else f"{join(children)}</{name}>"
    return Html(f"<{name}{written}>{closing}")


def _attribute_text(value: object) -> str:
    return f"{round(value, 2):g}" if isinstance(value, float) else str(value)


def page(title: str, subtitle: str, *content: Html | None) -> str:
    """A whole report."""
    style = style_sheet(_STATIC / "report.css")
    return document(title, style, _POLICY, tag("h1", title), note(subtitle), *content)


def document(title: str, style: Html, policy: str, *content: Html | None) -> str:
    """A whole page, which may load only what the content security `policy` allows."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", style),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', *content), lang='en')}\n"


def inline(*files: Path) -> Html:
    """Some of the package's own files, to be written into a page as they are."""
    return Html("\n".join(file.read_text(encoding="utf-8") for file in files))


def style_sheet(own: Path) -> Html:
    """The rules that all pages share, and then a page's own."""
    return inline(_STATIC / "base.css", own)


def section(title: str, *content: Html | None) -> Html:
    """A heading and what belongs under it."""
    return tag("section", tag("h2", title), *content)


def note(text: str) -> Html:
    """A line of explanation."""
    return tag("p", text, class_="note")


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    """Headline figures, each a label and a value."""
    return tag("div", *(tag("div", tag("b", v), label) for label, v in figures), class_="tiles")


def grid(*cells: Html | None, cell_width: int = 440) -> Html:
    """Cells side by side, as many as the window has room for."""
    return tag("div", *cells, class_="grid", style=f"--cell: {cell_width}px")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, prose: bool = False) -> Html:
    """A table of figures, or with `prose` one of sentences."""
    head = tag("tr", *(tag("th", cell) for cell in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", head, *body, class_="prose" if prose else None), class_="scroll")
