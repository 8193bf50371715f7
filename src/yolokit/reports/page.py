"""Building HTML from parts. A plain string is always text; only `Html` is taken as markup."""

from collections.abc import Iterable, Sequence
from html import escape

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6778; --line: #dde1e8;
  --paper: #fff; --panel: #f5f6f9; --alarm: #c62f2f }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --faint: #9aa4b5; --line: #333b49;
  --paper: #14181f; --panel: #1d232d; --alarm: #ff8080 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1120px; margin: 0 auto; padding: 24px 20px 64px; overflow-wrap: anywhere }
h1 { margin: 0 } h2 { margin: 40px 0 8px; border-bottom: 1px solid var(--line) }
.note, figcaption { color: var(--faint) }
.note { margin: 4px 0 14px } .alarm { color: var(--alarm) }
.tiles { display: flex; flex-wrap: wrap; gap: 10px; margin: 16px 0 }
.tiles div { background: var(--panel); border-radius: 8px; padding: 10px 18px; color: var(--faint) }
.tiles b { display: block; font-size: 24px; color: var(--ink) }
.grid { display: grid; gap: 20px; align-items: start; margin: 12px 0;
  grid-template-columns: repeat(auto-fill, minmax(min(var(--cell), 100%), 1fr)) }
figure { margin: 0 } figcaption { font-size: 13px } figure h3 { margin: 0 0 4px; font-size: 15px }
img { display: block; max-width: 100%; border-radius: 4px }
svg { width: 100%; height: auto; font-size: 12px } svg text { fill: var(--faint) }
svg .rule { stroke: var(--line) } svg .strong { fill: var(--ink) }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 12px; border-bottom: 1px solid var(--line); text-align: right;
  overflow-wrap: break-word }
th:first-child, td:first-child, .prose th, .prose td { text-align: left }
.prose { width: 100%; font-size: 13px } .prose td { overflow-wrap: anywhere; vertical-align: top }
.prose td:first-child { width: 40% } .prose td:nth-child(2) { white-space: nowrap }
summary { cursor: pointer; padding: 6px 0; font-weight: 600 }
"""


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
    """A whole document."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Html(_STYLE)),
    )
    body = tag("body", tag("h1", title), note(subtitle), *content)
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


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
