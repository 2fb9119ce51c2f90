"""Random definitions that use the whole subset, and random histories to run them on."""

import hashlib
import linecache
import re
import textwrap
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from hypothesis import strategies as st

from latticework.proofs.plan import bounds
from latticework.spec.anomaly import Anomaly, anomaly
from latticework.spec.immutable import Map
from latticework.spec.operation import Operation
from latticework.spec.shapes import SequenceOf, Shape, choices, shape_of
from latticework.spec.sorts import EFFECT, OpId

BOUNDS = bounds(agents=2, cells=2, values=2, ops=3, tools=2, effects=2, replicas=2)

# Each <name> is replaced by one of its forms. `c` is a cell, `e` an effect, and `k` any operation.
FORMS: dict[str, Sequence[str]] = {
    "body": (
        "if <test>:\n    yield i",
        "for c in <cells>:\n    if <test> and <of_cell>:\n        yield i, c",
        "for e in <effects>:\n    if <of_effect>:\n        yield i, e",
        "for c, v in <op>.<map>.items():\n    if v <eq> <op>.<map>[c] and <test>:\n        yield i, c",
        "if <test>:\n    continue\nn = <number>\nif <number> <order> n <order> <number>:\n    yield i",
        "if <test>:\n    x = <cells>\nelif <test>:\n    continue\nelse:\n    x = <cells>\n"
        "if x - <cells>:\n    yield i",
        "x = unless(<op>, <cells>)\nif x is None:\n    continue\nif len(x) <order> <number>:\n    yield i",
        "if shares(<op>, <cells>) <eq> bool(<test>):\n    yield i",
    ),
    "test": (
        "<op>.aborted",
        "i <eq> j",
        "i is not j",
        "i.agent <eq> j.agent",
        "i.id <order> j.id",
        "<op>.id <in> <op>.preds",
        "<number> <order> <number>",
        "<number> <eq> <number>",
        "<cells>",
        "<effects>",
        "<op>.<map>",
        "<op>.preds",
        "<cells> <order> <cells>",
        "<cells> <eq> <cells>",
        "<effects> <eq> <effects>",
        "i.<map> <eq> j.<map>",
        "<op>.planned_tool <in> <tools>",
        "<op>.planned_tool is None",
        "i.replica <eq> j.replica",
        "<op>.replica",
        "<tools> <order> <tools>",
        "(unless(i, i.io) is not None and len(unless(i, i.io)) <order> <number>)",
        "<fold>(n + 1 <order> <number> for n in [unless(k, k.read_time) for k in h] if n is not None)",
        "(not <test>)",
        "(<test> and <test>)",
        "(<test> or <test>)",
        "<fold>(<of_cell> for c in <cells>)",
        "<fold>(<of_effect> for e in <effects>)",
        "<fold>(k.write_time <order> <number> for k in h if k.id <in> <op>.preds)",
    ),
    "of_cell": ("c <in> <cells>", "<op>.<map>[c] <eq> <op>.<map>[c]", "<op>.<map>.get(c) is None"),
    "of_effect": ("e <in> <effects>", "<effects>.count(e) <order> <number>"),
    "number": (
        "0",
        "1",
        "2",
        "<op>.read_time",
        "<op>.write_time",
        "len(<cells>)",
        "len(<effects>)",
        "len(h)",
        "len(<op>.preds)",
        "[k.agent for k in h].count(<op>.agent)",
        "(<op>.write_time - <op>.read_time)",
        "(<number> + 1)",
        "len([k for k in h if k.agent == i.agent])",
        "len([e for e in <effects> if <of_effect>])",
        "(<op>.read_time if <op>.aborted else 1)",
    ),
    "cells": (
        "<op>.read_set",
        "<op>.write_set",
        "<op>.read_set",
        "<op>.write_set",
        "(<cells> <join> <cells>)",
    ),
    "tools": ("<op>.read_registry", "<op>.write_registry", "(i.read_registry <join> j.write_registry)"),
    "effects": ("<op>.io", "<op>.co", "<op>.compensated"),
    "map": ("read_values", "write_values"),
    "op": ("i", "j"),
    "join": ("&", "|", "-"),
    "order": ("<", "<=", ">", ">="),
    "eq": ("==", "!="),
    "in": ("in", "not in"),
    "fold": ("any", "all"),
}

TEMPLATE = """\
def shares(op, cells):
    for cell in cells:
        if cell in op.write_set:
            return True
    return False

def unless(op, value):
    if not op.aborted:
        return value

def definition(h):
    for i in h:
        for j in h:
"""


@st.composite
def sources(draw: Callable[..., Any]) -> str:
    def expand(text: str, depth: int) -> str:
        def form(slot: re.Match[str]) -> str:
            forms = FORMS[slot[1]]
            # The first forms of each kind do not recurse.
            return expand(draw(st.sampled_from(forms if depth < 5 else forms[:1])), depth + 1)

        return re.sub(r"<(\w+)>", form, text)

    return TEMPLATE + textwrap.indent(expand("<body>", 0), " " * 12) + "\n"


def defined(source: str) -> Anomaly:
    file = f"<random {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names: dict[str, Any] = {}
    exec(compile(source, file, "exec"), names)
    return anomaly("random")(names["definition"])


def history(chance: Random) -> Map[OpId, Operation]:
    """Any records at all, whether or not a machine could make them."""

    def value(shape: Shape) -> Any:
        if isinstance(shape, SequenceOf):
            return tuple(chance.choices(EFFECT.elements(BOUNDS), k=chance.randrange(4)))
        return chance.choice(choices(shape, BOUNDS))

    fields = shape_of(Operation).fields[1:]  # type: ignore[union-attr]
    ids = [op for op in range(BOUNDS["ops"]) if chance.random() < 0.6]
    return Map({op: Operation(op, *[value(shape) for _, shape in fields]) for op in ids})
