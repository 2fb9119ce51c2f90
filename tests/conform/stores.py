"""Stores of known strength, and stores with known faults."""

import asyncio
import itertools
import threading
import time


class Busy(Exception):
    pass


class Plain:
    def __init__(self):
        self.cells = {}

    def begin(self, agent):
        return {}

    def read(self, tx, cell):
        tx[cell] = self.cells.get(cell)
        return tx[cell]

    def commit(self, tx, writes):
        self.cells.update(writes)


class Versioned(Plain):
    def __init__(self):
        self.cells, self.versions = {}, {}

    def read(self, tx, cell):
        tx[cell] = self.versions.get(cell, 0)
        return self.cells.get(cell)

    def is_stale(self, tx, writes):
        return any(self.versions.get(cell, 0) != seen for cell, seen in tx.items())

    def apply(self, writes):
        self.cells.update(writes)
        self.versions.update({cell: self.versions.get(cell, 0) + 1 for cell in writes})

    def commit(self, tx, writes):
        if self.is_stale(tx, writes):
            return False
        self.apply(writes)
        return True


class ByValue(Plain):
    def commit(self, tx, writes):
        if any(self.cells.get(cell) != seen for cell, seen in tx.items()):
            return False
        return super().commit(tx, writes)


class SkipsWrittenCells(Versioned):
    def is_stale(self, tx, writes):
        return super().is_stale({cell: tx[cell] for cell in tx if cell not in writes}, writes)


class LooksOneCommitBack(Versioned):
    """It takes a reader and two writers of different cells to get past this."""

    last = ()

    def is_stale(self, tx, writes):
        return super().is_stale({cell: tx[cell] for cell in tx if cell in self.last}, writes)

    def apply(self, writes):
        super().apply(writes)
        self.last = writes or self.last


class SnapshotAtBegin(Plain):
    """Reads as of its begin, and the first committer wins."""

    def begin(self, agent):
        return dict(self.cells)

    def read(self, tx, cell):
        return tx.get(cell, [None])[0]

    def commit(self, tx, writes):
        if any(self.cells.get(cell) is not tx.get(cell) for cell in writes):
            return False
        self.cells.update({cell: [value] for cell, value in writes.items()})
        return True


class LocksPerAgent(Plain):
    """Parallel operations of one agent share its lock."""

    refusals = Busy

    def __init__(self):
        self.cells, self.open = {}, []

    def begin(self, agent):
        if any(other != agent for other in self.open):
            raise Busy
        self.open.append(agent)
        return {"agent": agent}

    def commit(self, tx, writes):
        self.cells.update(writes)
        self.open.remove(tx["agent"])


class ThomasWriteRule(Versioned):
    """A blind write that is older than the cell's is skipped, as if it had come first."""

    def __init__(self):
        super().__init__()
        self.stamps, self.clock = {}, itertools.count(1)

    def begin(self, agent):
        return next(self.clock), {}

    def read(self, tx, cell):
        return super().read(tx[1], cell)

    def commit(self, tx, writes):
        stamp, reads = tx
        newer = {cell: writes[cell] for cell in writes if cell in reads or self.stamps.get(cell, 0) < stamp}
        if not super().commit(reads, newer):
            return False
        self.stamps.update(dict.fromkeys(newer, stamp))
        return True


class OneLock(Plain):
    """Its `begin` waits. The lock belongs to a thread, so each agent must really have its own."""

    def __init__(self):
        self.cells, self.lock = {}, threading.RLock()

    def begin(self, agent):
        self.lock.acquire()
        return {}

    def commit(self, tx, writes):
        self.cells.update(writes)
        self.lock.release()


class AsyncLock:
    def __init__(self):
        self.cells, self.lock = {}, asyncio.Lock()

    async def begin(self, agent):
        await self.lock.acquire()

    async def read(self, tx, cell):
        return self.cells.get(cell)

    async def commit(self, tx, writes):
        self.cells.update(writes)
        self.lock.release()


class Deadlocks(Plain):
    """Two-phase locking, and nothing to break a cycle."""

    def __init__(self):
        self.cells, self.locks = {}, {cell: threading.Lock() for cell in ("c1", "c2", "c3")}

    def read(self, tx, cell):
        self.locks[cell].acquire()
        return super().read(tx, cell)

    def commit(self, tx, writes):
        for cell in writes.keys() - tx.keys():
            self.locks[cell].acquire()
        self.cells.update(writes)
        for cell in writes.keys() | tx.keys():
            self.locks[cell].release()


class SlowToAnswer(Versioned):
    """A commit takes effect, and returns much later."""

    def commit(self, tx, writes):
        accepted = super().commit(tx, writes)
        time.sleep(0.03 * (writes == {"c1": "slow"}))
        return accepted


class RefusesEverything(Plain):
    def commit(self, tx, writes):
        return False


class RefusesWriters(Plain):
    def commit(self, tx, writes):
        return not writes


class Forgets(Plain):
    def commit(self, tx, writes):
        return True


class DropsTheLoser(Versioned):
    """A compare-and-set whose result nobody looks at."""

    def commit(self, tx, writes):
        super().commit(tx, writes)


class WritesThenRefuses(Versioned):
    def commit(self, tx, writes):
        stale = self.is_stale(tx, writes)
        self.apply(writes)
        return not stale


class RaisesOnConflict(Versioned):
    def commit(self, tx, writes):
        if not super().commit(tx, writes):
            raise Busy("<b>version</b>\x1b[2J moved")


class DeclaresItsRefusal(RaisesOnConflict):
    refusals = (Busy,)


class Hangs(Plain):
    def read(self, tx, cell):
        threading.Event().wait()


class HangsAtFirst(Plain):
    def __init__(self):
        threading.Event().wait()


class NeverEmptied(Plain):
    cells = {}  # noqa: RUF012

    def __init__(self):
        pass


class ReturnsBytes(Plain):
    def read(self, tx, cell):
        return self.cells[cell].encode() if cell in self.cells else None


class Cascades:
    """L2, with a log."""

    def __init__(self):
        self.log = []

    def writer(self, cell):
        return next((tx for tx in reversed(self.log) if cell in tx["writes"] and tx["stands"]), None)

    def begin(self, agent):
        return {"reads": {}, "writes": {}, "stands": True, "since": {}}

    def read(self, tx, cell):
        tx["reads"][cell], tx["since"][cell] = self.writer(cell), len(self.log)
        return tx["reads"][cell] and tx["reads"][cell]["writes"][cell]

    def commit(self, tx, writes):
        if any(cell in other["writes"] for cell, since in tx["since"].items() for other in self.log[since:]):
            return False
        if any(pred and not pred["stands"] for pred in tx["reads"].values()):
            return False
        tx["writes"] = writes
        self.log.append(tx)
        return True

    def dependents(self, tx):
        return [other for other in self.log if any(pred is tx for pred in other["reads"].values())]

    def retract(self, tx):
        tx["stands"] = False
        for other in self.dependents(tx):
            self.retract(other)


class CascadesOneLevel(Cascades):
    def retract(self, tx):
        for each in (tx, *self.dependents(tx)):
            each["stands"] = False


class FlipsFlags(Cascades):
    def writer(self, cell):
        return next((tx for tx in reversed(self.log) if cell in tx["writes"]), None)


class NeverRetracts(Cascades):
    def retract(self, tx):
        return False


class PinsTheName(Plain):
    def offer(self, tools):
        self.names = {tool.partition("@")[0] for tool in tools}

    def plan(self, tx, tool):
        tx["tool"] = tool.partition("@")[0]

    def commit(self, tx, writes):
        if "tool" in tx and tx["tool"] not in self.names:
            return False
        return super().commit(tx, writes)


class Outbox(Plain):
    """Effects wait for the commit, go in order, and are tried until they land."""

    def issue(self, tx, effect):
        tx.setdefault("effects", []).append(effect)

    def abort(self, tx):
        pass

    def commit(self, tx, writes):
        super().commit(tx, writes)
        for effect in tx.get("effects", ()):
            self.send(effect)

    def send(self, effect):
        try:
            effect()
        except Exception:
            effect()


class OutboxWithoutRetry(Outbox):
    def send(self, effect):
        effect()


class SendsNothing(Outbox):
    def send(self, effect):
        pass
