"""When "no error has been found" is no pass: TLC says that of searches that prove nothing, too."""

from collections.abc import Iterator
from dataclasses import replace

from latticework.proofs.tlc.configs import Settings
from latticework.proofs.tlc.output import PARSER, Run

# The codes are those of TLC's class tlc2.output.EC. Any warning that is not listed voids a pass.
_HARMLESS = (
    PARSER,
    *(2141, 2142, 2144),  # an EXCEPT outside the domain changes nothing, as TLA+ defines it
    2143,  # an action that changes what it leaves UNCHANGED is not enabled, as TLA+ defines it
    *(2400, 2402, 2403),  # a Java override does not fit, so the TLA+ definition is used
    *(2156, 2166, 2270),  # how TLC stores its states
    *(2279, 2284),  # liveness under SYMMETRY or a constraint, which is read off the config below
)
_SUBSCRIPT = (2139, 2140)


def weighed(run: Run, settings: Settings) -> Run:
    """The run with its scope, and with the reasons not to believe it. A doubted run has not `finished`."""
    merges = settings.named("SYMMETRY", "VIEW")
    cuts = settings.named("CONSTRAINT", "ACTION_CONSTRAINT")
    doubts: list[str] = []
    if run.holds:
        doubts = [*_of_a_pass(run, settings)]
        if run.liveness and (narrowing := [*merges, *cuts]):
            doubts.append(f"Under {_and(narrowing)}, TLC can miss a run that breaks a liveness property.")
    elif merges and run.violations and run.violations[0].kind == "temporal":
        doubts = [f"Under {_and(merges)}, the specification may not have the run that TLC gives."]
    scope = [f"within {_and(cuts)}"] * bool(cuts) + [f"up to {_and(merges)}"] * bool(merges)
    return replace(run, finished=run.finished and not doubts, doubts=tuple(doubts), scope=", ".join(scope))


def _of_a_pass(run: Run, settings: Settings) -> Iterator[str]:
    # A config that names none of these asks only whether the assumptions hold.
    if not run.states and settings.named("SPECIFICATION", "INIT", "INVARIANT", "PROPERTY"):
        constraints = settings.named("CONSTRAINT")
        yield f"No state satisfies {_and(['the initial predicate', *constraints])}, so nothing was checked."
    codes = {warning.code for warning in run.warnings}.difference(_HARMLESS)
    if not codes.isdisjoint(_SUBSCRIPT):
        yield "A variable that is not in the subscript of [][Next] can change in ways that TLC does not try."
        yield "Write the subscript as a tuple of all the variables."
    for code in sorted(codes.difference(_SUBSCRIPT)):
        yield f"TLC's warning {code} is not known to be harmless."


def _and(names: list[str]) -> str:
    return " and ".join(names)
