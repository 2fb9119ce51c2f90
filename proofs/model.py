"""A model is a machine and all that is said about it. proofs/obligations/models.py derives its obligations.

Ours are declared in proofs/subjects. A user's are filled in by latticework/machines.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from latticework.models.machine import Invariant, Machine
from latticework.proofs.driver import Driver
from latticework.proofs.obligation import Engine, Kind
from latticework.proofs.scope import Scopes
from latticework.spec.immutable import EMPTY, Map
from latticework.spec.sentence import summary
from latticework.spec.sorts import Bounds


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim:
    """Something said about a model. The kinds are in proofs/claims, and fill in what is left empty here.

    A kind has a method for each engine that can decide it, which gives an `Outcome`: `by_explorer`, `by_bmc`
    and `by_hypothesis` take the model and one scope's bounds, and `by_induction` the model alone. `by_tlc`
    takes the model and the bounds of every scope, and gives an `Inquiry`, so that claims can share a JVM.
    """

    kind: Kind | None = None
    subject: str = ""  # in its id; by default the machine's name
    name: str = ""  # the object in its id
    sentence: str = ""  # may speak of `{machine}`
    tla: str = ""  # the same claim in the model's TLA+
    engines: Sequence[Engine] = ()  # by default, those of the model's that can decide it, and TLC given `tla`
    within: Scopes = ()  # by default, the model's bounds
    batch: str = ""  # as in `Obligation`; by default one for each machine and engine

    cost: ClassVar[float] = 0.3
    needs_a_witness: ClassVar[bool] = False  # then one scope is enough, and else it must hold in all
    undecided: ClassVar[bool] = False  # as in `Obligation`

    def __post_init__(self) -> None:
        """A kind calls `by_default` here."""

    def by_default(self, **values: Any) -> None:
        for name, value in values.items():
            if not getattr(self, name):
                object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Code:
    """Real code that keeps in lock step with the machine."""

    driver: Callable[[str | None], Any]  # makes a `Driver` on the store at that URL, or else in memory
    sampled: Bounds  # for Hypothesis
    explored: Scopes
    name: str = "machine"  # the object in its ids: what the machine stands for
    setting: str = ""  # follows the machine's name in a sentence, as " on SQLite" does


@dataclass(frozen=True)
class Tla:
    """The machine as written apart in TLA+, with a variable for each field of its state, of the same name."""

    module: str
    init: str = "Init"
    next: str = "Next"
    fairness: str = ""
    # The bounds reach it as constants, or as a record `b`, which lets several scopes share a run of TLC.
    constants: Callable[[Bounds], Mapping[str, Any]] | None = None
    record: Callable[[Bounds], Mapping[str, Any]] = dict
    bounds: Scopes = field(default=(), compare=False)  # by default, the model's
    extends: tuple[str, ...] = ()  # other modules that the claims need
    texts: Map[str, str] = EMPTY  # by name, modules that are not those of spec/tla
    # The object in the id of the claim that both texts reach as many states. None if this one has fewer runs.
    counted: str | None = "explorer"
    batch: str = ""  # for claims that name none
    prefix: str = ""  # of each variable's name, which keeps a user's fields apart from the harness's names


@dataclass(frozen=True)
class Edit:
    """A passage of a TLA+ module, and what takes its place."""

    module: str
    old: str
    new: str


@dataclass(frozen=True)
class Patch:
    """A function that takes the place of one in the real code while an obligation runs."""

    owner: object  # a module or a class
    attribute: str
    replacement: Callable[..., Any]


@dataclass(frozen=True)
class Mutant:
    """A planted bug, which some of the model's own obligations must catch."""

    name: str
    bug: str
    change: Machine | Edit | Patch  # a machine takes the place of the model's
    caught_by: str = ""  # a glob over their ids; by default, the explorer's lock step
    within: Scopes = ()  # a part of their scopes, in which it is caught sooner
    deep_only: bool = False

    def at(self, within: Scopes) -> "Mutant":
        return replace(self, within=within)


def in_code(owner: object, attribute: str) -> Callable[[Callable[..., Any]], Mutant]:
    """Declares a function to be a wrong copy of `owner.attribute`. Its docstring says what the bug is."""
    return lambda wrong: Mutant(name_of(wrong), summary(wrong), Patch(owner, attribute, wrong))


@dataclass(frozen=True)
class Model:
    machine: Machine
    bounds: Scopes = ()  # by default, those of the base machine
    # A plain function of the state stands for `Always(function)` here, and as a goal for `Sometimes`.
    invariants: Sequence[Invariant | Claim] = ()
    goals: Sequence[Invariant | Claim] = ()
    claims: Sequence[Claim] = ()  # any others: of progress, or of refinement
    tla: Tla | None = None
    code: Code | None = None
    mutants: Sequence[Mutant] = ()
    engines: Sequence[Engine] = ("explore", "z3-bmc", "z3-induction")
    # Where an induction fails, these are searched for the step that breaks it; by default, the bounds.
    small: Scopes = ()
    assumes: str = ""  # a sentence that is added to each claim about the machine
    ending: Callable[[Any], str] | None = None  # adds to a witness's sentence, given its last state
    # What it is, for its page; by default, the docstring of its file. The first paragraph sums it up, and one
    # that starts with "Assumed:" is listed as an assumption, as is a guard whose docstring starts so.
    about: str | None = None
    driver: type[Driver] | None = None  # how a user names real code; `code` is made of it
    # The module and the name under which a user declared it. The lemmas of such a model are inferred.
    origin: tuple[str, str] | None = None

    @property
    def name(self) -> str:
        return self.machine.name


def name_of(function: Callable[..., Any]) -> str:
    """A function's name as a part of an id."""
    return function.__name__.replace("_", "-")
