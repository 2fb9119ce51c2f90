"""A user's protocol or level over the base machine, with its lemmas inferred."""

from pathlib import Path

import pytest

from latticework.extensions import load
from latticework.spec.errors import DefinitionError

PROTOCOL = (Path(__file__).parents[2] / "examples" / "protocols" / "exclusive.py").read_text()

LEVEL = '''
from latticework import History, Operation, anomaly, guard, level

@anomaly("orphan")
def orphan(h: History):
    """{op} rests on a retracted operation."""
    for op in h:
        for other in h:
            if other.id in op.preds and other.aborted and not op.aborted:
                yield op, other

@guard("commit")
def rests_on_commits(h: History, op: Operation):
    """Every predecessor has committed and still stands."""
    return all(any(other.id == pred and not other.aborted for other in h) for pred in op.preds)

@guard("retract")
def takes_dependents(h: History, ids):
    """Dependents go too."""
    return all(op.aborted or op.id in ids for op in h if op.preds & ids)

guards = [rests_on_commits, takes_dependents]
mine = level("no-orphan", above="L0", excludes=[orphan], guards=guards, lemmas=[])
'''


def test_a_protocol_gets_a_row_and_is_proved_to_refine_its_level(written, verify):
    only = ("prevents/exclusive/A1/z3-induction", "refines/exclusive/L1/z3-induction", "*/exclusive/A2/*")
    outcomes = verify(written(PROTOCOL, head=""), *only)
    assert {each: outcome.verdict for each, outcome in outcomes.items()} == {
        only[0]: "proved",
        only[1]: "proved",
        "admits/exclusive/A2/z3-bmc": "witnessed",
    }
    assert "s.turn" in outcomes[only[1]].paste


def test_a_protocol_that_falls_short_of_its_level_is_refuted(written, verify):
    file = written(PROTOCOL.replace('("begin", take_the_turn)', '("read", take_the_turn)'), head="")
    (outcome,) = verify(file, "refines/exclusive/L1/z3-bmc").values()
    assert (outcome.verdict, outcome.witness.refusal.guard) == ("refuted", "validate_reads")


def test_a_protocol_names_a_level_that_exists(written):
    with pytest.raises(DefinitionError, match="no level `L9`"):
        load([written(PROTOCOL.replace('"L1"', '"L9"'), head="")], machines=True)


def test_a_level_needs_no_written_lemma_and_takes_those_that_were_inferred(written, verify):
    cell = "prevents/no-orphan/orphan/z3-induction"
    proof = verify(written(LEVEL, head=""), cell)[cell]
    assert proof.verdict == "proved" and "Inferred: " in proof.detail
    listed = proof.paste.splitlines()[1].removeprefix("# ")
    pasted = LEVEL.replace("mine =", f"{proof.paste}\nmine =").replace("lemmas=[]", listed)
    again = verify(written(pasted, head=""), cell, "includes/L0/no-orphan/z3-induction")
    assert [(each.verdict, each.paste) for each in again.values()] == [("proved", "")] * 2
