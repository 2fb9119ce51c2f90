"""The shell of an HTML page."""

from latticework.drawing.markup import Content, Markup, join, tag
from latticework.drawing.svg import styles


def page(title: str, body: str) -> str:
    """A page that needs no other file. `title` is text; `body` is HTML, and brings its own heading."""
    style = tag("style", Markup(styles("page.css") + styles("diagram.css")))
    return shell(title, style, tag("main", Markup(body)))


def shell(title: str, head: Content, body: Content) -> str:
    head = join(
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="generator", content="Latticework"),
        tag("title", title),
        head,
    )
    return f'<!doctype html>\n<html lang="en">\n{tag("head", head)}\n{tag("body", body)}\n</html>\n'
