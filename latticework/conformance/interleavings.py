"""Small programs, each in every order in which its agents can take their steps."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations, product

from latticework.conformance.schedule import Schedule, Step, methods_for, programs, writes_in
from latticework.spec.sorts import agent_name

Blocks = Sequence[Sequence[Step]]  # the steps of one agent; others may run between two blocks
Cells = Sequence[str]

SEED: Schedule = (
    ("begin", 9, "setup"),
    ("read", 9, "c1"),
    ("read", 9, "c2"),
    ("commit", 9, {"c1": "old", "c2": "old"}),
)

# One operation after another. A store that refuses any of this does no work.
ALONE: Schedule = (
    *(("begin", 0, "ann"), ("read", 0, "c1"), ("commit", 0, {"c1": "x"})),
    *(("begin", 1, "bob"), ("read", 1, "c1"), ("commit", 1, {"c1": "y"})),
    *(("begin", 2, "ann"), ("read", 2, "c1"), ("commit", 2, {})),
)


@cache
def interleavings(methods: frozenset[str]) -> tuple[Schedule, ...]:
    """Those that an adapter with these methods can take, the shortest first."""
    families = (_pairs, _close_pairs, _there_and_back, _drafts, _retractions, _tools, _effects, _replicas)
    unique = {repr(each): each for family in families for each in family()}
    return tuple(sorted((each for each in unique.values() if methods_for(each) <= methods), key=_size))


def _size(schedule: Schedule) -> tuple[int, int, int]:
    return len(programs(schedule)), len(schedule), sum(len(writes_in(step)) for step in schedule)


def _merged(*agents: Blocks) -> Iterator[Schedule]:
    if not any(agents):
        yield ()
    for index, blocks in enumerate(agents):
        if blocks:
            for rest in _merged(*agents[:index], blocks[1:], *agents[index + 1 :]):
                yield (*blocks[0], *rest)


def _operation(op: int, reads: Cells, writes: Cells, agent: str = "", value: str = "") -> list[list[Step]]:
    """Its reads, and then its commit. Each writes a value of its own, so a read names its writer."""
    begin: Step = ("begin", op, agent or agent_name(op))
    commit = ("commit", op, dict.fromkeys(writes, value or "xyzw"[op]))
    return [[begin, *(("read", op, cell) for cell in reads)], [commit]]


def _steps(blocks: Blocks) -> Schedule:
    return tuple(step for block in blocks for step in block)


def _stepwise(blocks: Blocks) -> Blocks:
    return [[step] for step in _steps(blocks)]


def _pairs() -> Iterator[Schedule]:
    """Two operations with any read sets and write sets over two cells, up to the names of either."""
    sets = ((), ("c1",), ("c2",), ("c1", "c2"))
    mirror = dict(zip(sets, (sets[0], sets[2], sets[1], sets[3]), strict=True))
    for chosen in product(sets, repeat=4):
        if any(chosen[:2]) and any(chosen[2:]) and chosen <= tuple(mirror[each] for each in chosen):
            first, second = _operation(0, chosen[0], chosen[1]), _operation(1, chosen[2], chosen[3])
            yield from ((*first[0], *rest) for rest in _merged(first[1:], second))


def _close_pairs() -> Iterator[Schedule]:
    """The pairs that contend, step by step: on written cells too, and within one agent."""
    one, two, both = ("c1",), ("c2",), ("c1", "c2")
    contending = [(one, one, one, one), (one, (), (), one), (one, two, two, one), ((), one, (), one)]
    for chosen, before, agent in product(contending, ((), SEED), ("bob", "ann")):
        first, second = (
            _stepwise(_operation(0, chosen[0], chosen[1])),
            _operation(1, chosen[2], chosen[3], agent),
        )
        yield from ((*before, *each) for each in _merged(first, second))
    for writes in ((), one, two):  # a commit between two reads
        yield from _merged(_stepwise(_operation(0, both, writes)), _operation(1, (), both))


def _there_and_back() -> Iterator[Schedule]:
    """A cell changes and changes back, which validation by value cannot see."""
    for reads, writes in product(((), ("c1",)), ((), ("c1",), ("c2",))):
        changes = [_steps(_operation(1, reads, ["c1"])), _steps(_operation(2, reads, ["c1"], value="old"))]
        yield from ((*SEED, *each) for each in _merged(_operation(0, ["c1"], writes), changes))


def _drafts() -> Iterator[Schedule]:
    """An operation gives up, or writes before it commits."""
    ends: list[Step] = [("commit", 0, {}), ("abort", 0)]
    for end, before in product(ends, ((), SEED)):
        for other in (_operation(1, ["c1"], []), _operation(1, ["c1"], ["c1"]), _operation(1, [], ["c1"])):
            early: Blocks = [[("begin", 0, "ann"), ("read", 0, "c1")], [("write", 0, "c1", "x")], [end]]
            yield from ((*before, *each) for each in _merged(early, other))
    yield from _merged(
        [[("begin", 0, "ann"), ("read", 0, "c1")], [("abort", 0)]], _operation(1, ["c1"], ["c1"])
    )


def _retractions() -> Iterator[Schedule]:
    """A chain of up to three operations, one of which is retracted at any moment."""
    root = _steps(_operation(0, ["c1"], ["c1"]))
    for before, writes in product(((), SEED), ((), ("c1",), ("c2",))):
        for each in _merged(_operation(1, ["c1"], writes), [[("retract", 0)]]):
            yield (*before, *root, *each)
    for op, reads in product((0, 1), (["c2"], ["c1"], ["c1", "c2"])):
        for each in _merged(_operation(2, reads, ["c3"]), [[("retract", op)]]):
            yield (*root, *_steps(_operation(1, ["c1"], ["c2"])), *each)
    sends: Blocks = [
        [("begin", 1, "bob"), ("read", 1, "c1")],
        [("issue", 1, 0), ("ready", 1, 0)],
        [("commit", 1, {"c2": "y"})],
    ]
    yield from ((*root, *each) for each in _merged(sends, [[("retract", 0)]]))
    for first, second in permutations((0, 1)):
        yield (*root, *_steps(_operation(1, [], ["c1"])), ("retract", first), ("retract", second))


def _tools() -> Iterator[Schedule]:
    """The planned tool is removed, changed, joined by another, or removed and put back."""
    changes: list[list[list[str]]] = [[[]], [["t1@v2"]], [["t1@v1", "t2@v1"]], [[], ["t1@v1"]]]
    for offers, writes in product(changes, ({}, {"c1": "x"})):
        planner: Blocks = [[("begin", 0, "ann"), ("plan", 0, "t1@v1")], [("commit", 0, writes)]]
        for each in _merged(planner, [[("offer", tools)] for tools in offers]):
            yield (("offer", ["t1@v1"]), *each)


def _effects() -> Iterator[Schedule]:
    """Up to three effects, ready in any order, twice or never; and then each way for an operation to end."""
    orders: list[tuple[int, Sequence[int]]] = [
        (n, order) for n in (1, 2, 3) for order in permutations(range(n))
    ]
    commit = ("commit", 0, {"c1": "x"})
    endings: list[Schedule] = [
        (commit,),
        (("abort", 0),),
        (commit, ("retract", 0)),
        (*_steps(_operation(1, ["c1"], ["c1"])), commit),
    ]
    for (issued, order), ending in product(
        [*orders, (1, ()), (2, (0,)), (1, (0, 0)), (2, (0, 1, 0))], endings
    ):
        start = (("begin", 0, "ann"), ("read", 0, "c1"), *(("issue", 0, n) for n in range(issued)))
        ready = [("ready", 0, n) for n in order]
        yield (*start, *ready, *ending)
        if issued < 3:
            yield (*start, ("outage", 0, issued - 1), *ready, *ending)


def _replicas() -> Iterator[Schedule]:
    """A write, two readers on two replicas, and one replica that catches up at any moment."""
    readers: Blocks = [
        [("begin_on", 1, "bob", "r1"), ("read", 1, "c1")],
        [("begin_on", 2, "cy", "r2"), ("read", 2, "c1")],
        [("commit", 1, {}), ("commit", 2, {})],
    ]
    for before in ((), (*SEED, ("sync", "r1"), ("sync", "r2"))):
        for each in _merged([_steps(_operation(0, ["c1"], ["c1"]))], [[("sync", "r1")]], readers):
            yield (*before, *each)
