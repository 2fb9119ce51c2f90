"""The workloads, as lists of tasks. A script does not know which runtime it will run on."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from latticework.simulation.settings import Settings
from latticework.spec.sentence import summary


@dataclass(frozen=True)
class Task:
    """One operation that an agent wants done. Other tasks are named by their place in the list."""

    agent: str
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    after: tuple[int, ...] = ()
    effects: int = 0
    slowest_first: bool = False  # the first effect takes longest
    changes_tool: bool = False  # the tool gets a new signature during the first generation
    retracted_after: int | None = None  # once that task is done, a critic thinks, and retracts this one


Script = Callable[[Settings, Random], list[Task]]


def edit_review(settings: Settings, dice: Random) -> list[Task]:
    """An editor rewrites a document while a reviewer reviews it."""
    return [Task("editor", ("doc",), ("doc",)), Task("reviewer", ("doc",), ("review",))]


def plan_execute(settings: Settings, dice: Random) -> list[Task]:
    """A planner writes a plan, and then an executor carries it out."""
    return [Task("planner", (), ("plan",)), Task("executor", ("plan",), ("result",), after=(0,))]


def triage(settings: Settings, dice: Random) -> list[Task]:
    """A ticket is filed. A triager ranks it while an engineer studies it, and half the time writes a fix."""
    return [
        Task("reporter", (), ("ticket",)),
        Task("triager", ("ticket",), ("priority",), after=(0,)),
        Task("engineer", ("ticket", "priority"), ("fix",) if dice.random() < 0.5 else (), after=(0,)),
    ]


def cascade(settings: Settings, dice: Random) -> list[Task]:
    """Provokes A3: a plan is retracted after it was carried out. Whatever is retracted is done again."""
    return [
        Task("planner", (), ("plan",), retracted_after=1),
        Task("executor", ("plan",), ("result",), after=(0,)),
    ]


def reordering(settings: Settings, dice: Random) -> list[Task]:
    """Provokes A6: an agent issues three effects side by side, and the first is the slowest."""
    return [Task("agent", (), ("result",), effects=3, slowest_first=True)]


def phantom_tool(settings: Settings, dice: Random) -> list[Task]:
    """Provokes A2: a tool gets a new signature while an agent is planning to use it."""
    return [Task("agent", (), ("result",), changes_tool=True)]


def team(settings: Settings, dice: Random) -> list[Task]:
    """Agents work side by side. Each operation reads random cells, and most write one of them."""
    tasks = []
    for place in range(settings.agents * settings.ops):
        agent, turn = divmod(place, settings.ops)
        cells = dice.sample(range(settings.cells), min(settings.reads, settings.cells))
        reads = tuple(f"cell-{cell}" for cell in cells)
        tasks.append(
            Task(
                f"agent-{agent}",
                reads,
                () if dice.random() < settings.read_only else reads[:1],
                after=(place - 1,) if turn else (),
                effects=settings.effects,
                changes_tool=dice.random() < settings.tool_changes,
                retracted_after=place if dice.random() < settings.retractions else None,
            )
        )
    return tasks


TEAM = "team"
WORKLOADS: dict[str, Script] = {
    script.__name__.replace("_", "-"): script
    for script in (edit_review, plan_execute, triage, cascade, reordering, phantom_tool, team)
}


def describe(workload: str) -> str:
    return summary(WORKLOADS[workload])
