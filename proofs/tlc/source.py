"""The TLA+ text of an anomaly or a guard: as written in spec/tla, or as generated from its Python."""

import re
from collections.abc import Callable
from typing import Any

from latticework.proofs.symbolic.definitions import anomaly_formula, guard_formula
from latticework.proofs.tlc.launch import source
from latticework.proofs.tlc.layout import beside, comment, define
from latticework.proofs.tlc.printer import tla
from latticework.spec.anomaly import Anomaly
from latticework.spec.levels import GUARD_ARGUMENTS, Guard


def written(anomaly_name: str) -> str | None:
    """The anomaly's definition in Anomalies.tla, with its comment, if it has one there."""
    blocks = source("Anomalies").rstrip("=\n").split("\n\n")
    return next((block for block in blocks if block.startswith(rf"\* {anomaly_name}: ")), None)


def generated(anomaly: Anomaly) -> str:
    """A definition of the anomaly, for a module that extends Operations."""
    head = f"Shows{camel(anomaly.definition)}(h)"
    remark = comment(f"{anomaly.name}, generated from the Python function {anomaly.definition.__name__}.")
    return f"{remark}\n{define(head, tla(anomaly_formula(anomaly)))}"


def generated_guard(guard: Guard) -> str:
    head = f"Allows{camel(guard.allows)}({', '.join(GUARD_ARGUMENTS[guard.action])})"
    remark = comment(
        f"A guard on {guard.action}, generated from the Python function {guard.allows.__name__}."
    )
    return f"{remark}\n{define(head, tla(guard_formula(guard)))}"


def camel(function: Callable[..., Any]) -> str:
    """`validate_reads` is `ValidateReads` in TLA+, where a name has only ASCII letters and digits."""
    return "".join(word.capitalize() for word in re.findall(r"[A-Za-z0-9]+", function.__name__))


def operator(definition: str) -> str:
    """The name that a definition defines."""
    return str(re.findall(r"^(\w+)\(", definition, flags=re.MULTILINE)[0])


def applied(definition: str, *arguments: str) -> str:
    """A call that carries its definition, so that two of one name cannot clash."""
    return f"{beside('LET ', definition)}\nIN  {operator(definition)}({', '.join(arguments)})"
