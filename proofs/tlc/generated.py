"""Prints a whole machine as TLA+, from the formulas that the induction reads.

Each action has one definition that says when it is allowed and what it does. The record `b` has a set for
each sort. Where the interpreter never looks at a value, such as that of an absent key, any will do, and one
of the right type stands in, so that TLC does not fail on it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from latticework.models.machine import Action, Machine
from latticework.proofs.model import Tla
from latticework.proofs.symbolic import steps
from latticework.proofs.symbolic.constructors import lift
from latticework.proofs.symbolic.first_order import FirstOrder, Node
from latticework.proofs.symbolic.logic import NUMBER
from latticework.proofs.symbolic.operations import optional, unwrap
from latticework.proofs.symbolic.values import Scalar, Value
from latticework.proofs.symbolic.variables import variable
from latticework.proofs.tlc.layout import beside, bullets, comment, define, fits, module
from latticework.proofs.tlc.states import NULL, PREFIX
from latticework.proofs.tlc.values import ModelValue, write
from latticework.spec.immutable import Map
from latticework.spec.sentence import summary
from latticework.spec.shapes import Flag, MapOf, OptionalOf, RecordOf, SequenceOf, SetOf, Shape
from latticework.spec.sorts import Bounds, Sized, Sort, around

MODULE = "Generated"
_HELPERS = r"""
Get(f, key, otherwise) == IF key \in DOMAIN f THEN f[key] ELSE otherwise
Or(value, otherwise) == IF value = NULL THEN otherwise ELSE value
Before(order, x, y) == \E i, j \in DOMAIN order : i < j /\ order[i] = x /\ order[j] = y
RECURSIVE Sum(_, _)
Sum(f, keys) == IF keys = {} THEN 0 ELSE LET k == CHOOSE k \in keys : TRUE IN f[k] + Sum(f, keys \ {k})
Total(f) == Sum(f, DOMAIN f)
""".strip()
_SYMBOLS = {"and": "/\\", "or": "\\/", "equal": "=", "less": "<", "add": "+", "subtract": "-"}


def generated(machine: Machine, conditions: Iterable[Callable[..., bool]]) -> Tla:
    """The machine, and a definition for each condition, which `holds` names."""
    printer = _Printer(machine)
    variables = ", ".join(PREFIX + name for name in printer.fields)
    start = lift(printer.g, machine.initial)
    first = (
        f"{PREFIX}{name} = {printer.value(shape, start.field(name))}"
        for name, shape in printer.fields.items()
    )
    room = (each for name, shape in printer.fields.items() for each in _room(shape, PREFIX + name))
    moves = bullets("\\/", (over(r"\E", action, _call("Do", action)) for action in machine.actions))
    parts = [
        comment(f"The machine {machine.name}, generated from its Python."),
        f"CONSTANT {NULL}\nVARIABLES {variables}\nvars == <<{variables}>>",
        _HELPERS,
        define("Init", bullets("/\\", first)),
        *map(printer.action, machine.actions),
        define("Within(b)", bullets("/\\", room) or "TRUE"),
        define("Next(b)", bullets("/\\", [moves, "Within(b)'"])),
        *(printer.condition(Action(each)) for each in dict.fromkeys(conditions)),
    ]
    text = module(MODULE, ["Integers", "FiniteSets", "Sequences", "TLC"], parts)
    record = partial(_record, machine)
    return Tla(
        MODULE, next="Next(b)", constants=_constants, record=record, texts=Map({MODULE: text}), prefix=PREFIX
    )


def holds(condition: Callable[..., bool]) -> str:
    return _call("Holds", Action(condition))


def fair(action: Action) -> str:
    """A step that would leave the bounds is still due, so a run that stops short of it is not fair."""
    return over(r"\A", action, f"WF_vars({_call('Do', action)})")


def over(quantifier: str, action: Action, body: str) -> str:
    among = ", ".join(rf"a_{name} \in {_all_of(shape)}" for name, shape in action.arguments.items())
    return f"({quantifier} {among} : {body})" if among else f"({body})"


def _call(kind: str, action: Action) -> str:
    return f"{kind}_{action.name}({', '.join(['b', *(f'a_{name}' for name in action.arguments)])})"


def _constants(bounds: Bounds) -> Mapping[str, Any]:
    return {NULL: ModelValue(NULL)}  # which, unlike a string, TLC can compare with anything


def _record(machine: Machine, bounds: Bounds) -> Mapping[str, Any]:
    record: dict[str, Any] = {f"size_{name}": size for name, size in bounds.items()}
    for sort in steps.sorts(machine):
        own = sort.elements(bounds)
        record[f"all_{sort.name}"], record[f"order_{sort.name}"] = frozenset(own), tuple(sorted(own))
        if _counts(sort):
            record[f"around_{sort.name}"] = frozenset(around(sort, bounds))
    return record


def _counts(sort: Sort) -> bool:
    return sort.numeric and isinstance(sort, Sized)


def _among(sort: Sort) -> str:
    """What a loop or a new collection can range over."""
    return f"b.{'around' if _counts(sort) else 'all'}_{sort.name}"


def _all_of(shape: Shape) -> str:
    match shape:
        case Sort(name):
            return f"b.all_{name}"
        case OptionalOf(inner):
            return rf"({{{NULL}}} \cup {_all_of(inner)})"
        case SetOf(sort):
            return f"(SUBSET {_all_of(sort)})"
        case MapOf(key, inner):
            keys = f"keys{len(_all_of(inner))}"  # not the name of one within it
            return rf"(UNION {{[{keys} -> {_all_of(inner)}] : {keys} \in SUBSET {_all_of(key)}}})"
    return "BOOLEAN"


def _room(shape: Shape, text: str, depth: int = 0) -> Iterator[str]:
    """That the value is within the bounds."""
    x = f"x{depth}"
    match shape:
        case Sort() if _counts(shape):
            yield rf"{text} \in {_all_of(shape)}"
        case OptionalOf(inner):
            yield from (f"({text} /= {NULL} => {each})" for each in _room(inner, text, depth))
        case SetOf(sort) if _counts(sort):
            yield rf"{text} \subseteq {_all_of(sort)}"
        case SequenceOf(inner) | MapOf(_, inner):
            if isinstance(shape, SequenceOf):
                yield f"Len({text}) <= Cardinality({_all_of(shape.sort)}) + 1"
            else:
                yield from _room(SetOf(shape.key), f"DOMAIN {text}")
            yield from (
                rf"(\A {x} \in DOMAIN {text} : {each})" for each in _room(inner, f"{text}[{x}]", depth + 1)
            )
        case RecordOf(_, fields):
            yield from (each for name, field in fields for each in _room(field, f"{text}.{name}", depth))


def _blank(shape: Shape) -> str:
    match shape:
        case Sort(numeric=True):
            return "0"
        case Flag():
            return "FALSE"
        case SetOf():
            return "{}"
        case SequenceOf() | MapOf():
            return "<<>>"
        case RecordOf(_, fields):
            return "[" + ", ".join(f"{name} |-> {_blank(field)}" for name, field in fields) + "]"
    return NULL


class _Sizes(Map[str, Value]):
    """The `bounds` of an action's limits."""

    def __missing__(self, name: str) -> Value:
        return Scalar(Node("size", (), NUMBER, name), NUMBER)

    def __bool__(self) -> bool:
        return True


class _Printer:
    def __init__(self, machine: Machine) -> None:
        shape = steps.state_shape(machine)
        assert isinstance(shape, RecordOf)
        self.g, self.fields = FirstOrder(), dict(shape.fields)
        self.state = variable(self.g, self.g.leaf, shape, ("s",))
        self.arguments: Mapping[str, Shape] = {}

    def action(self, action: Action) -> str:
        g, args, self.arguments = self.g, steps.unknowns(self.g, action), action.arguments
        after = unwrap(steps.successor(g, action, self.state, args))
        kept = [name for name in self.fields if after.field(name) is self.state.field(name)]
        changed = [(name, shape) for name, shape in self.fields.items() if name not in kept]
        lines = [
            self.text(steps.enabled(g, action, self.state, args, _Sizes())),
            *(beside(f"{PREFIX}{name}' = ", self.value(shape, after.field(name))) for name, shape in changed),
            *([f"UNCHANGED <<{', '.join(PREFIX + name for name in kept)}>>"] if kept else ()),
        ]
        return (
            f"{comment(summary(action.update))}\n{define(_call('Do', action), bullets('/' + chr(92), lines))}"
        )

    def condition(self, said: Action) -> str:
        self.arguments = said.arguments
        formula = steps.enabled(
            self.g, Action(said.update, [said.update]), self.state, steps.unknowns(self.g, said)
        )
        return f"{comment(summary(said.update))}\n{define(_call('Holds', said), self.text(formula))}"

    def value(self, shape: Shape, value: Value) -> str:
        g, inner = self.g, unwrap(value)
        match shape:
            case _ if inner is None:
                return _blank(shape)
            case Sort():
                return self.text(inner.term)
            case Flag():
                return self.text(inner.formula)
            case OptionalOf(content):
                return self._choice(optional(g, value).present, self.value(content, inner), NULL)
            case SetOf(sort):
                has = inner.has(x := g.variable(sort))
                return "{}" if has is g.false else beside(f"{{{self._binding(x)} : ", self.text(has), "}")
            case SequenceOf():
                at = inner.at(g.subtract(x := g.variable(NUMBER), g.constant(1)))
                return beside(
                    rf"[{self.text(x)} \in 1 .. ", self.text(inner.length), " |-> ", self.text(at), "]"
                )
            case MapOf(sort, content):
                if (keys := self.value(SetOf(sort), inner.keys)) == "{}":
                    return "<<>>"
                item = self.value(content, inner.get(x := g.variable(sort)))
                return beside("[", beside(rf"{self.text(x)} \in ", keys) + beside("\n|-> ", item), "]")
            case RecordOf(_, fields):
                each = (
                    beside(f"{name} |-> ", self.value(field, inner.field(name))) for name, field in fields
                )
                return beside("[", ",\n".join(each), "]")

    def text(self, node: Node) -> str:
        match node.kind, node.args:
            case "constant", _:
                return write(node.label) if node.label >= 0 else f"({node.label})"
            case "variable", _:
                return f"v{node.label}"
            case "size", _:
                return f"b.size_{node.label}"
            case "leaf", _:
                return self._leaf(node)
            case "not", (inner,):
                return beside("(~", self.text(inner), ")")
            case "less", (left, right) if left.sort and not left.sort.numeric:
                return beside(
                    f"Before(b.order_{left.sort.name}, ", self.text(left), ", ", self.text(right), ")"
                )
            case "pick", (condition, then, otherwise):
                return self._choice(condition, self.text(then), self.text(otherwise))
            case "exists" | "exists_between", (x, body, *between):
                return beside(rf"(\E {self._binding(x, *between)} : ", self.text(body), ")")
            case "total" | "total_between", (x, body, *between):
                return beside(f"Total([{self._binding(x, *between)} |-> ", self.text(body), "])")
            case "best", _:
                return self._best(*node.args)
        texts, symbol = [self.text(each) for each in node.args], _SYMBOLS[node.kind]
        if node.kind in ("and", "or") and not fits(f" {symbol} ".join(texts)):
            return beside("(", bullets(symbol, texts), ")")
        return beside("(", *[part for text in texts for part in (f" {symbol} ", text)][1:], ")")

    def _choice(self, condition: Node, then: str, otherwise: str) -> str:
        if condition is self.g.true:
            return then
        return beside(
            "(",
            "\n".join(map(beside, ("IF ", "THEN ", "ELSE "), (self.text(condition), then, otherwise))),
            ")",
        )

    def _binding(self, x: Node, *between: Node) -> str:
        assert x.sort is not None
        among = "({} .. {} - 1)".format(*map(self.text, between)) if between else _among(x.sort)
        return rf"{self.text(x)} \in {among}"

    def _best(self, x: Node, member: Node, key: Node) -> str:
        assert x.sort is not None and key.sort is not None
        keys, best, other = (f"{name}{x.label}" for name in ("keys", "best", "other"))
        pair = f"{keys}[{best}]", f"{keys}[{other}]"
        beaten = (
            "{} < {}".format(*pair)
            if key.sort.numeric
            else f"Before(b.order_{key.sort.name}, {', '.join(pair)})"
        )
        table = beside(
            rf"[{self.text(x)} \in {{{self._binding(x)} : ", self.text(member), "} |-> ", self.text(key), "]"
        )
        chosen = rf"CHOOSE {best} \in DOMAIN {keys} : \A {other} \in DOMAIN {keys} : ~({beaten})"
        return beside(
            f"(LET {keys} == ", table, f" IN IF DOMAIN {keys} = {{}} THEN {_blank(x.sort)} ELSE {chosen})"
        )

    def _leaf(self, leaf: Node) -> str:
        """Follows the path down the shape, as `variables.py` lays it out."""
        root, name, *path = leaf.label
        if root == "element":
            return write(path[0])
        text, shape = (
            (PREFIX + name, self.fields[name]) if root == "s" else (f"a_{name}", self.arguments[name])
        )
        keys = [self.text(key) for key in leaf.args]
        while True:
            match shape, path:
                case OptionalOf(), ["present"]:
                    return beside("(", text, f" /= {NULL})")
                case OptionalOf(inner), _:
                    text, shape = (
                        text if _blank(inner) == NULL else beside("Or(", text, f", {_blank(inner)})"),
                        inner,
                    )
                case SetOf(), _:
                    return beside("(", keys[0], r" \in ", text, ")")
                case MapOf(), ["keys", "has"]:
                    return beside("(", keys[0], r" \in DOMAIN ", text, ")")
                case MapOf(_, inner), [_, *path]:
                    text, shape = beside("Get(", text, ", ", keys.pop(0), f", {_blank(inner)})"), inner
                case RecordOf(_, fields), [field, *path]:
                    text, shape = f"{text}.{field}", dict(fields)[field]
                case SequenceOf(), ["length"]:
                    return beside("Len(", text, ")")
                case SequenceOf(sort), ["at"]:
                    return beside("Get(", text, ", ", keys[0], f" + 1, {_blank(sort)})")
                case SequenceOf(), _:
                    return beside("Len(SelectSeq(", text, ", LAMBDA item : item = ", keys[0], "))")
                case _:
                    return text
