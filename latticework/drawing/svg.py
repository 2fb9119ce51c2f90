"""The frame around every diagram: its styles, its background and its caption."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from latticework.drawing.markup import Content, Markup, join, tag
from latticework.drawing.text import wrap

MARGIN, NARROWEST = 20, 560


@dataclass(frozen=True)
class Figure:
    width: float
    height: float
    body: Markup
    notes: tuple[str, ...] = ()  # what the picture leaves out


@cache
def styles(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def text(style: str, words: Content, x: float, y: float) -> Markup:
    return tag(f"text.{style}", words, x=x, y=y)


def box(style: str, x: float, y: float, width: float, height: float, radius: float = 0) -> Markup:
    return tag(f"rect.{style}", x=x, y=y, width=width, height=height, rx=radius or None)


def path(style: str, *commands: str | float) -> Markup:
    return tag(f"path.{style}", d=" ".join(c if isinstance(c, str) else f"{c:.0f}" for c in commands))


def picture(figure: Figure, label: str, caption: Content = None) -> Markup:
    """For a page, which tells the story itself. It shrinks a little to fit, and then scrolls."""
    drawn = _svg(figure.width, figure.height, label, figure.body)
    sized = tag("div", drawn, style=f"min-width:{figure.width * 0.7:.0f}px")
    notes = [tag("p.quiet", note) for note in figure.notes]
    return tag("figure.picture", caption and tag("figcaption", caption), tag("div.scroll", sized), notes)


def document(figure: Figure, heading: str, sentence: str, *notes: str) -> str:
    """A file that stands alone. It has its own background, so it reads on a page of any colour."""
    width = max(figure.width, NARROWEST)
    room = min(width - 2 * MARGIN, 900)
    above, top = _paragraphs([("heading", heading), ("prose", sentence)], room, MARGIN - 4)
    small = [("note", note) for note in (*notes, *figure.notes)]
    below, bottom = _paragraphs(small, room, top + figure.height)
    height = bottom + (MARGIN - 6 if small else 0)
    content = join(
        tag("style", Markup(styles("diagram.css"))),
        box("paper", 0.5, 0.5, width - 1, height - 1, 8),
        above,
        tag("g", figure.body, transform=f"translate(0 {top:g})"),
        below,
    )
    return f"{_svg(width, height, sentence or heading, content)}\n"


def _paragraphs(paragraphs: list[tuple[str, str]], room: float, y: float) -> tuple[Markup, float]:
    drawn = []
    for style, words in paragraphs:
        for line in wrap(words[:2000], room * (0.92 if style == "heading" else 1)) if words else ():
            y += 20
            drawn.append(text(style, line, MARGIN, y - 5))
    return join(drawn), y


def _svg(width: float, height: float, label: str, content: Markup) -> Markup:
    return tag(
        "svg.lw",
        content,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width:g} {height:g}",
        role="img",
        aria_label=label,
    )
