"""L4 protects every tool that an operation plans to use, and not just one.

The record of an operation names one planned tool, and so do the levels. Here an operation plans several, and
its commit is refused if one of them is no longer on offer.

Assumed: One operation is enough, since the check looks at no other. A tool whose signature has changed is
another tool.
"""

from latticework.models.machine import Action, Machine
from latticework.spec.immutable import Record, replace
from latticework.spec.sorts import Tool


class Planning(Record, frozen=True):
    registry: frozenset[Tool] = frozenset()
    seen: frozenset[Tool] = frozenset()  # on offer when the operation began
    planned: frozenset[Tool] = frozenset()
    begun: bool = False
    committed: bool = False
    at_commit: frozenset[Tool] = frozenset()  # on offer then


def offer(s: Planning, tools: frozenset[Tool]) -> Planning:
    """The tools on offer are now {tools}."""
    return replace(s, registry=tools)


def begin(s: Planning) -> Planning:
    """The operation begins."""
    return replace(s, begun=True, seen=s.registry)


def plan(s: Planning, tool: Tool) -> Planning:
    """It plans to use {tool}."""
    return replace(s, planned=s.planned | {tool})


def commit(s: Planning) -> Planning:
    """It commits."""
    return replace(s, committed=True, at_commit=s.registry)


def is_new(s: Planning) -> bool:
    """The operation has not begun."""
    return not s.begun


def is_open(s: Planning) -> bool:
    """The operation has begun and has not committed."""
    return s.begun and not s.committed


def has_seen_it(s: Planning, tool: Tool) -> bool:
    """The tool was on offer when the operation began."""
    return tool in s.seen


def all_pins_hold(s: Planning) -> bool:
    """Every planned tool is still on offer."""
    return s.planned <= s.registry


def no_phantom_tool(s: Planning) -> bool:
    """Every tool that a committed operation had planned was on offer at its commit."""
    return not s.committed or s.planned <= s.at_commit


def commits_with_two_tools(s: Planning) -> bool:
    """An operation plans two tools, and commits."""
    return s.committed and any(one != other for one in s.planned for other in s.planned)


PLANS = Machine(
    "plans",
    Planning(),
    (
        Action(offer),
        Action(begin, (is_new,)),
        Action(plan, (is_open, has_seen_it)),
        Action(commit, (is_open, all_pins_hold)),
    ),
)
