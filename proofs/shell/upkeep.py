"""What is done to a store over its life: it is compacted, and opened by other runtimes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from operator import methodcaller
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from latticework.runtimes import values
from latticework.runtimes.engine import engine
from latticework.runtimes.engine.texts import Texts
from latticework.runtimes.errors import StoreError
from latticework.runtimes.gated import GatedRuntime
from latticework.runtimes.runtime import Runtime
from latticework.runtimes.stores.memory import MemoryStore
from latticework.spec.errors import UsageError
from latticework.spec.operation import History

CELLS = ("x", "y", "z")


def compaction_goes_unnoticed(name: str, random: Random, steps: int) -> Iterator[str]:
    """Two runtimes commit and retract the same. One of them is on SQLite, and compacts now and then."""
    with (
        TemporaryDirectory(prefix="latticework-") as folder,
        Runtime(name, url=f"sqlite:///{folder}/store.db") as compacted,
    ):
        yield from _side_by_side(Runtime(name), compacted, random, steps)


def _side_by_side(whole: Runtime, compacted: Runtime, random: Random, steps: int) -> Iterator[str]:
    horizon = 0
    for step in range(steps):
        history, roll = whole.history(), random.random()
        standing = [int(op.id) for op in history[horizon:] if not op.aborted]
        if roll < 0.2:
            keep = random.randrange(4)
            horizon += (dropped := compacted.compact(keep))
            if len(history) - horizon > keep or (dropped and len(history) - horizon < keep):
                yield f"compact({keep}) leaves {len(history) - horizon} operations"
        elif roll < 0.4 and standing:
            id = random.choice(standing)
            if whole.retract(id) != compacted.retract(id):
                yield f"retracting operation {id} takes others than without compaction"
        else:
            reads, writes = (random.sample(CELLS, random.randint(0, 2)) for _ in range(2))
            for runtime in (whole, compacted):
                with runtime.transaction(f"agent {step}") as tx:
                    tx.read_many(reads)
                    if runtime.name == "unguarded" and reads and roll > 0.7:  # so it commits on an old write
                        with runtime.transaction("rival") as rival:
                            rival.write(reads[0], -step)
                    for cell in writes:
                        tx.write(cell, step)
        if whole.state() != compacted.state():
            yield f"the cells are {compacted.state()}, and without compaction {whole.state()}"
        yield from _lost(whole.history(), compacted.history(), horizon)


def _lost(whole: History, compacted: History, horizon: int) -> Iterator[str]:
    opening = {op.id: op for op in compacted if op.write_time <= horizon}
    if compacted[len(opening) :] != whole[horizon:]:
        yield "the operations that are kept have changed"
    for op in opening.values():
        was = whole[int(op.id) - 1]
        if (op.agent, op.aborted) != (
            was.agent,
            was.aborted,
        ) or op.write_values.items() - was.write_values.items():
            yield f"the history opens with {op}, which was {was}"
    for op in whole[horizon:]:
        written = {each for pred in compacted if pred.id in op.preds for each in pred.write_values.items()}
        if any(value is not None for _, value in op.read_values.items() - written):
            yield f"a read of operation {op.id} has lost its source"


def long_values_are_logged(random: Random, steps: int, length: int) -> Iterator[str]:
    """A text is changed near both its ends, again and again, and the log is compacted now and then."""
    runtime, texts, costs = Runtime(), [None, random.randbytes(length // 2).hex()], []
    runtime.run("first", lambda tx: tx.write("x", texts[1]))
    for _ in range(steps):
        with runtime.transaction("editor") as tx:
            text, start, end = tx.read("x"), random.randrange(length // 8), -random.randrange(1, length // 8)
            texts.append(f"{text[:start]}<{text[start + 1 : end - 1]}>{text[end:]}")
            tx.write("x", texts[-1])
        entry = runtime.store.entry(tx.id or 0)
        costs.append(len(repr(entry)))
        if entry is None or Texts(runtime.store).written(entry, "x") != values.encode(texts[-1]):
            yield f"looked up by itself, operation {tx.id} has another value than it wrote"
        if random.random() < 0.1:
            runtime.compact(keep=random.randrange(4))
            for op in runtime.history():
                id = int(op.id)
                if op.write_values["x"] != texts[id] or op.read_values not in ({}, {"x": texts[id - 1]}):
                    yield f"the history has other values for operation {id} than it read and wrote"
    if sum(costs) > steps * length / 2:
        yield f"a change of two characters in {length} takes {sum(costs) // steps} in the log"
    if max(costs) < length:
        yield f"none of {steps} versions is logged whole, so to read one takes ever longer"


def too_much_is_refused(cells: int, length: int) -> Iterator[str]:
    """The limit is lowered to what that many cells nearly come to. It is on the sum, as each alone fits."""
    with patch.object(values, "LARGEST", cells * length):
        for read, written in product(range(cells + 1), range(1, cells + 1)):
            runtime = Runtime()
            for cell in range(read):
                runtime.run("first", methodcaller("write", f"old{cell}", "x" * length))
            with suppress(UsageError), runtime.transaction("second") as tx:
                tx.read_many([f"old{cell}" for cell in range(read)])
                for cell in range(written):
                    tx.write(f"new{cell}", "x" * length)
            if (tx.status == "committed") != (read + written < cells):
                yield f"an operation that reads {read} long cells and writes {written} is {tx.status}"


def merges_name_their_sources(name: str) -> Iterator[str]:
    """The writer of what a sandbox saw is a predecessor of its merge, though another has written since."""
    runtime = Runtime(name)
    runtime.run("first", lambda tx: tx.write("x", 1))
    sandbox = runtime.fork("sandbox")
    sandbox.write("y", sandbox.read("x"))
    runtime.run("second", lambda tx: tx.write("x", 1))
    sandbox.merge()
    if (preds := runtime.history()[-1].preds) != {1, 2}:
        yield f"under {name}, the merge has the predecessors {sorted(preds)}"


def answers_cannot_be_changed() -> Iterator[str]:
    with Runtime("L5") as runtime, GatedRuntime() as gated:
        gated.declare("mail", lambda: None, "irreversible")
        runtime.tools.offer("mail", lambda: None)
        runtime.run("sender", lambda tx: (tx.read("x"), tx.call("mail")))
        runtime.run("writer", lambda tx: tx.write("x", 1))
        held = gated.run("sender", lambda tx: tx.call("mail"))
        answers = {
            "retries": runtime.stats,
            "cell": runtime.flagged()[0],
            "id": runtime.history()[0],
            "key": held,
        }
    for field, answer in answers.items():
        with suppress(AttributeError):
            setattr(answer, field, None)
            yield f"the `{field}` of a {type(answer).__name__} can be assigned to"


def no_weaker_runtime_writes(prevents: Mapping[str, frozenset[str]]) -> Iterator[str]:
    """Two runtimes have a store open. `prevents` is what the matrix claims of each."""
    for first, second in product(prevents, repeat=2):
        with patch.object(engine, "open_store", return_value=MemoryStore()):
            runtime, wrote = Runtime(first), []
            with suppress(StoreError):
                Runtime(second).run("second", lambda tx: tx.write("x", 1))
                wrote.append(second)
            with suppress(StoreError):
                runtime.run("first", lambda tx: tx.write("x", 2))
                wrote.append(first)
        ours, theirs = prevents[first], prevents[second]
        wanted = [second, first] if ours == theirs else [second] if ours < theirs else [first]
        if wrote != wanted:
            yield f"with {first} first and then {second}, {wrote} may write, and not {wanted}"
