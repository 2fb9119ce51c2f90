"""Results as JUnit XML, which CI servers show test by test."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from latticework.drawing.text import printable

State = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    state: State
    message: str = ""
    text: str = ""
    seconds: float = 0


def as_xml(cases: Iterable[Case]) -> bytes:
    suites = defaultdict(list)
    for case in cases:
        suites[case.suite].append(case)
    root = Element("testsuites", _counts([case for each in suites.values() for case in each]))
    for name, own in suites.items():
        suite = SubElement(root, "testsuite", {"name": printable(name), **_counts(own)})
        suite.extend(map(_element, own))
    indent(root)
    return _sealed(tostring(root, "utf-8", xml_declaration=True))


def is_ours(path: Path) -> bool:
    """And unchanged."""
    content = path.read_bytes()
    return content == _sealed(content.rpartition(b"\n<!--")[0])


def _sealed(document: bytes) -> bytes:
    return b"%b\n<!-- checksum %b -->\n" % (document, sha256(document).hexdigest().encode())


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    states = Counter(case.state for case in cases)
    counts = {"failures": states["failure"], "errors": states["error"], "skipped": states["skipped"]}
    return {name: str(number) for name, number in {"tests": len(cases), **counts}.items()}


def _element(case: Case) -> Element:
    """XML cannot hold a control character at all, so those are spelt out."""
    names = {"classname": printable(case.suite), "name": printable(case.name)}
    element = Element("testcase", names, time=f"{case.seconds:.3f}")
    text = "\n".join(map(printable, case.text.split("\n")))
    if case.state != "passed":
        SubElement(element, case.state, message=printable(case.message)).text = text
    elif text:
        SubElement(element, "system-out").text = text
    return element
