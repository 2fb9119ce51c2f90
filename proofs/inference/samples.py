"""Reachable states, and the simplest lemma that is true of them all and false of one more state."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, combinations_with_replacement, islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from latticework.models.machine import Machine, Step
from latticework.proofs import explore
from latticework.proofs.inference import atoms
from latticework.proofs.inference.atoms import Cube, Literal, Variable
from latticework.spec.shapes import Shape, contents
from latticework.spec.sorts import Bounds, Sort

NEAREST, WALKS, STEPS = 300, 60, 30  # the states nearest the start, and then random runs of so many steps
MOST_VARIABLES, MOST_OF_A_SORT, MOST_LITERALS = 4, 3, 5
TRIES = 40_000  # sets of literals, in search of one lemma; after that they are chosen greedily

Signature = tuple[Variable, ...]


def visits(machine: Machine, bounds: Bounds, nearest: int = NEAREST) -> Iterator[explore.Visit]:
    """The same on every run. Some states come twice."""
    near = list(islice(explore.reachable(machine, bounds), nearest + 1))
    yield from near
    chance = random.Random(0)
    for _ in range(WALKS if len(near) > nearest else 0):
        state, run = near[0]
        # Each run has its favourites, so that what takes one action many times over is reached too.
        weights = {action.name: chance.random() ** 2 + 0.01 for action in machine.actions}
        for _ in range(STEPS):
            for action in sorted(machine.actions, key=lambda each: chance.expovariate(weights[each.name])):
                if choices := list(action.enabled(state, bounds)):
                    args = chance.choice(choices)
                    state, run = action.apply(state, args), (*run, Step(action.name, args))
                    yield state, run
                    break


class Samples:
    """A row is a state with a value for each variable. The rows that make a literal true are one integer."""

    def __init__(self, shape: Shape, bounds: Bounds, states: Sequence[Any], constants: set[int]) -> None:
        self.shape, self.bounds, self.states, self.constants = shape, bounds, list(states), constants
        self.work = 0  # literals evaluated on a row, which is what the time goes on
        self._names = atoms.namespace(shape)
        self._literals: dict[Signature, list[Literal]] = {}
        self._compiled: dict[Literal, Any] = {}
        self._tables: dict[Literal, NDArray[np.bool_]] = {}
        self._rows: dict[tuple[Signature, Literal], int] = {}

    def add(self, state: Any) -> None:
        self.states.append(state)
        self._rows.clear()

    def excluding(self, state: Any, usable: Callable[[Literal], bool]) -> Cube | None:
        """Literals that are all true of the state, and never all true of a sample. Few, of few variables."""
        options, left = [], [TRIES]
        for signature, true in self._descriptions(state, usable):
            rows = {literal: self._where(signature, literal) for literal in true}
            if cube := _greedily(rows):
                options.append((cube, rows))
                if len(cube) <= 2:  # more variables would hardly make it shorter
                    break
        for size in range(1, MOST_LITERALS + 1):
            for cube, rows in options:
                if found := cube if len(cube) <= size else _exactly(rows, list(rows), (), -1, size, left):
                    return _strongest(rows, found)
        return None

    def floors(self) -> list[Cube]:
        """That a time is never negative. Bounded engines have no room for one, so no step calls for these."""
        signatures = [tuple(atoms.variables(sort, 1)) for sort in atoms.variable_sorts(self.shape)]
        said = (each for signature in signatures for each in atoms.literals(self.shape, signature, [0]))
        return [
            (each,)
            for each in dict.fromkeys(said)
            if each.text.endswith(" < 0") and not atoms.unbound((each,))
        ]

    def _descriptions(
        self, state: Any, usable: Callable[[Literal], bool]
    ) -> Iterator[tuple[Signature, list[Literal]]]:
        """For each way to give some of the state's elements a variable each, all that is then true."""
        present = set(contents(self.shape, state))
        sorts = atoms.variable_sorts(self.shape)
        own = {sort: [x for x in sort.elements(self.bounds) if (sort, x) in present] for sort in sorts}
        for count in range(MOST_VARIABLES + 1):
            for chosen in map(Counter, combinations_with_replacement(sorts, count)):
                if max(chosen.values(), default=0) > MOST_OF_A_SORT:
                    continue
                signature = tuple(each for sort, n in chosen.items() for each in atoms.variables(sort, n))
                said = [each for each in self._over(signature) if all(map(usable, (*each.needs, each)))]
                if {each.loop[0] for each in said if each.loop} != set(signature):
                    continue
                for values in product(*(combinations(own[sort], n) for sort, n in chosen.items())):
                    given = dict(zip(signature, chain(*values), strict=True))
                    yield signature, [each for each in said if self._is(each, state, given)]

    def _over(self, signature: Signature) -> list[Literal]:
        if signature not in self._literals:
            self._literals[signature] = atoms.literals(self.shape, signature, self.constants)
        return self._literals[signature]

    def _is(self, literal: Literal, state: Any, given: dict[Variable, Any]) -> bool:
        self.work += 20
        return bool(self._evaluate(literal, [state], [[given[each]] for each in _own(literal)])[0])

    def _evaluate(self, literal: Literal, states: Sequence[Any], domains: Sequence[Any]) -> list[bool]:
        if literal not in self._compiled:
            loops = "".join(f" for {each.name} in domains[{n}]" for n, each in enumerate(_own(literal)))
            text = f"lambda states, domains: [{literal.whole} for s in states{loops}]"
            self._compiled[literal] = eval(text, self._names)
        values: list[bool] = self._compiled[literal](states, domains)
        return values

    def _where(self, signature: Signature, literal: Literal) -> int:
        if (signature, literal) not in self._rows:
            own = _own(literal)
            table = self._table(literal)
            axes = [0, *(1 + own.index(each) for each in signature if each in own)]
            sizes = [len(self._domain(each.sort)) for each in signature]
            narrow = [size if each in own else 1 for each, size in zip(signature, sizes, strict=True)]
            wide = np.broadcast_to(table.transpose(axes).reshape(-1, *narrow), (len(table), *sizes))
            self.work += wide.size // 50
            self._rows[signature, literal] = int.from_bytes(np.packbits(wide, bitorder="little"), "little")
        return self._rows[signature, literal]

    def _table(self, literal: Literal) -> NDArray[np.bool_]:
        """By state, and then by the value of each of its own variables."""
        domains = [self._domain(each.sort) for each in _own(literal)]
        old = self._tables.get(literal, np.zeros((0, *map(len, domains)), bool))
        if len(old) < len(self.states):
            new = np.array(self._evaluate(literal, self.states[len(old) :], domains), bool)
            self.work += new.size
            self._tables[literal] = np.concatenate([old, new.reshape(-1, *old.shape[1:])])
        return self._tables[literal]

    def _domain(self, sort: Sort) -> Sequence[Any]:
        return sort.elements(self.bounds)


def _own(literal: Literal) -> list[Variable]:
    return sorted(literal.variables, key=lambda each: each.name)


def _common(rows: dict[Literal, int], cube: Sequence[Literal]) -> int:
    common = -1  # every row
    for literal in cube:
        common &= rows[literal]
    return common


def _greedily(rows: dict[Literal, int]) -> Cube | None:
    """Takes the literal that rules out most rows until none is left, and then drops what it can."""
    if _common(rows, list(rows)):
        return None
    cube: Cube = ()
    while common := _common(rows, cube):
        cube += (min(rows, key=lambda each: (rows[each] & common).bit_count()),)
    cube += tuple(each for each in rows if each.loop and each.loop[0] in atoms.unbound(cube))
    for literal in reversed(cube):
        rest = tuple(each for each in cube if each is not literal)
        if not (_common(rows, rest) or atoms.unbound(rest)):
            cube = rest
    return None if atoms.unbound(cube) else cube


def _strongest(rows: dict[Literal, int], cube: Cube) -> Cube:
    """A literal may have been chosen only for the sake of what it needs."""
    cube = atoms.with_needs(cube)
    for literal in reversed(cube):
        rest = tuple(each for each in cube if each != literal)
        if not (literal in atoms.with_needs(rest) or _common(rows, rest) or atoms.unbound(rest)):
            cube = rest
    return cube


def _exactly(
    rows: dict[Literal, int], among: list[Literal], cube: Cube, common: int, size: int, left: list[int]
) -> Cube | None:
    """Whichever row is still common, one of the literals to come must be false in it."""
    if not common:
        loose = atoms.unbound(cube)
        if not loose:
            return cube
        ways = [each for each in among if each.loop and each.loop[0] in loose]
    elif len(cube) < size:
        first = common & -common
        ways = [each for each in among if not rows[each] & first]
    for literal in ways if len(cube) < size else ():
        if left[0] <= 0:
            break
        left[0] -= 1
        among = [each for each in among if each is not literal] if len(cube) + 1 < size else among
        if found := _exactly(rows, among, (*cube, literal), common & rows[literal], size, left):
            return found
    return None
