"""Reads a written page back, as a tree."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

VOID = {"br", "img", "input", "link", "meta"}


def words(element):
    return " ".join("".join(element.itertext()).split())


def find(element, selector):
    """Those below it that fit `tag` or `tag.class`."""
    tag, _, style = selector.partition(".")
    return [each for each in element.iter(tag) if not style or style in each.get("class", "").split()]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self._tree = TreeBuilder()
        self.feed(path.read_text(encoding="utf-8"))
        self.root = self._tree.close()
        self.text = "".join(self.root.itertext())

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, dict(attrs))
        if tag in VOID:
            self._tree.end(tag)

    def handle_endtag(self, tag):
        self._tree.end(tag)

    def handle_data(self, data):
        self._tree.data(data)

    def find(self, selector):
        return find(self.root, selector)

    def values(self, *names):
        return [each.get(name) for each in self.root.iter() for name in names if name in each.attrib]

    @property
    def heading(self):
        return words(self.find("h1")[0])


def pages_of(folder):
    return {path.resolve(): Page(path) for path in folder.rglob("*.html")}


def assert_links_hold(folder, pages=None):
    """Returns the pages that no link leads to. Only the source of a story may be outside the folder."""
    pages = pages or pages_of(folder)
    ids = {path: page.values("id") for path, page in pages.items()}
    reached = {(folder / "index.html").resolve()}
    for path, page in pages.items():
        assert len(ids[path]) == len(set(ids[path]))
        sources = {link.get("href") for each in page.find("p.source") for link in each}
        assert all(each.startswith("https://") for each in sources)
        for link in set(page.values("href", "src")) - sources:
            file, _, anchor = link.partition("#")
            target = (path.parent / file).resolve() if file else path
            assert target.is_file(), f"{path} links to {link}"
            assert not anchor or anchor in ids[target], f"{path} links to {link}"
            reached.add(target)
    return set(pages) - reached
