"""The state of a machine after each step, as small tables in which what has just changed stands out."""

from collections.abc import Iterable, Sequence
from typing import Any

from latticework.drawing.markup import Markup, tag
from latticework.drawing.steps import leaves, plain
from latticework.models.state import State
from latticework.proofs.witness import Frame
from latticework.spec.operation import Operation
from latticework.spec.values import show

Panels = dict[str, dict[str, str]]  # by heading, then by row
OWN = "Protocol"  # its own bookkeeping
_OPTIONAL = ("Memory", "Tools", "Effects", OWN)  # shown only if the run changes them


def states(frames: Sequence[Frame]) -> Iterable[Markup]:
    every = [_panels(frame.state) for frame in frames]
    idle = [
        heading for heading in _OPTIONAL if all(each.get(heading) == every[0].get(heading) for each in every)
    ]
    every = [{heading: rows for heading, rows in panels.items() if heading not in idle} for panels in every]
    for index, panels in enumerate(every):
        before = every[max(index - 1, 0)]
        yield tag(
            "div.state",
            (_panel(heading, rows, before.get(heading, {})) for heading, rows in panels.items()),
            hidden=None if index == len(frames) - 1 else "",
        )


def _panel(heading: str, rows: dict[str, str], before: dict[str, str]) -> Markup:
    entries = [
        [tag("dt", name), tag("dd", words if before.get(name) == words else tag("mark", words))]
        for name, words in rows.items()
    ]
    entries += [
        [tag("dt", tag("del", name)), tag("dd", tag("mark", "gone"))] for name in before if name not in rows
    ]
    return tag("div", tag("h3", heading), tag("dl", entries) if entries else tag("p.quiet", "empty"))


def _panels(s: Any) -> Panels:
    if not isinstance(s, State):
        return {"State": leaves(s)}
    panels = {
        "Memory": {cell: f"{show(s.memory[cell])} from op {s.writer[cell]}" for cell in sorted(s.memory)},
        "Tools": dict.fromkeys(sorted(s.registry), "on offer"),
        "Effects": {
            f"op {op.id} {name}": plain(effects) for op in s.ops.values() for name, effects in _effects(op)
        },
        "Operations": {f"op {op.id}": f"{op.agent}, {_status(s, op)}" for op in s.ops.values()},
    }
    if s.applied:
        panels["Replicas"] = {name: f"as of commit {s.applied[name]}" for name in sorted(s.applied)}
    if own := [field for field in s.__struct_fields__ if field not in State.__struct_fields__]:
        panels[OWN] = {field: plain(getattr(s, field)) for field in own}
    return panels


def _effects(op: Operation) -> list[tuple[str, tuple[Any, ...]]]:
    every = [("issued", op.io), ("landed", op.co), ("undone", op.compensated)]
    every += [("keys", tuple(sorted(op.effect_keys))), ("rest on", tuple(sorted(op.basis)))]
    return [(name, effects) for name, effects in every if effects]


def _status(s: State, op: Operation) -> str:
    return "open" if op.id in s.open else "aborted" if op.aborted else "committed"
