import re
import textwrap

import pytest

from latticework.cli import main
from latticework.extensions import load
from latticework.proofs.crosscheck import raising
from latticework.proofs.plan import bounds
from latticework.proofs.solver import bounded
from latticework.proofs.symbolic.definitions import anomaly_formula
from latticework.proofs.symbolic.frame import Frame
from latticework.proofs.symbolic.usage import fields_used
from latticework.proofs.tlc.source import generated
from latticework.spec.errors import DefinitionError
from latticework.traces import needs

HEAD = "from latticework import *\n"


def definition(body, doc="{op} is odd.", name="odd"):
    loop = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    return f'{HEAD}@anomaly("{name}")\ndef odd(h):\n    """{doc}"""\n    for op in h:\n{loop}\n'


FINE = definition("if op.aborted:\n    yield op")
GUARD = '@guard("commit")\ndef never(h, op):\n    return False\n'
LEVEL = 'x = level("x", above="L1", excludes=[odd], guards=[never])\n'
MAYBE = "def f(op):\n    if any(k for k in op.co):\n        return op.write_set\n"
MAKER = f"def make(n):\n{textwrap.indent(FINE.removeprefix(HEAD), '    ')}    return odd\n"


def guarded(body, action="commit", arguments="h, op"):
    block = textwrap.indent(body, "    ")
    return f'{FINE}{MAYBE}@guard("{action}")\ndef never({arguments}):\n{block}\n{LEVEL}'


def marked(source):
    return source.replace(")\n", ")  #!\n", 1)


# The line at fault is marked.
FAULTS = {
    "while": (definition("while op.io:  #!\n    yield op"), "outside the subset"),
    "break": (definition("yield op\nbreak  #!"), "outside the subset"),
    "try": (definition("try:  #!\n    yield op\nfinally:\n    pass"), "outside the subset"),
    "sorted": (definition("if sorted(op.io):  #!\n    yield op"), "`sorted` is outside"),
    "print": (definition("print(op)  #!\nyield op"), "outside the subset"),
    "library": (
        "import json\n" + definition("if json.dumps(op.io):  #!\n    yield op"),
        "`json.dumps` is outside",
    ),
    "method": (definition("if op.agent.startswith(op.agent):  #!\n    yield op"), "`.startswith()`"),
    "text": (definition("if op.agent == 'planner':  #!\n    yield op"), "cannot name one"),
    "dead code": (definition("if False:\n    op.io.sort()  #!\nyield op"), "outside the subset"),
    "field": (definition("if op.writeset:  #!\n    yield op"), "did you mean `write_set`?"),
    "name": (definition("if opp.io:  #!\n    yield op"), "did you mean `op`?"),
    "preds": (definition("for j in h:\n    if j in op.preds:  #!\n        yield op"), "other.id in op.preds"),
    "id's field": (definition("for j in op.preds:\n    if j.aborted:  #!\n        yield op"), "holds ids"),
    "kinds": (definition("if op.agent in op.read_set:  #!\n    yield op"), "an agent is mixed with a cell"),
    "order": (
        definition("for c in op.read_set:\n    if op.read_values[c] < 1:  #!\n        yield op"),
        "no order",
    ),
    "truth": (definition("if any(op.read_values.values()):  #!\n    yield op"), "is not None"),
    "or's value": (
        definition("via = op.planned_tool or op.replica\nif via is None:  #!\n    yield op"),
        "only the truth",
    ),
    "cell's field": (definition("for c in op.read_set:\n    yield op, c  #!", doc="{c.agent}"), "is a cell"),
    "maybe": (
        definition("if f(op).io:  #!\n    yield op") + "def f(op):\n    if op.co:\n        return op\n",
        "may be None",
    ),
    "swapped": (
        "from latticework.spec.relations import missed\n"
        + definition("for c in op.read_set:\n    if missed(op, c, op):  #!\n        yield op"),
        "in `missed`",
    ),
    "star": (definition("if f(op):  #!\n    yield op") + "def f(*ops):\n    return ops\n", "`*` arguments"),
    "carried": (definition("n = 0\nfor e in op.io:\n    n = n + 1  #!\nyield op"), "set outside it"),
    "escaped": (
        definition("for c in op.read_set:\n    pass\nif c in op.write_set:  #!\n    yield op"),
        "no value",
    ),
    "used up": (definition("g = (j for j in h)  #!\nyield op"), "generator"),
    "blame": (definition("for c in op.read_set:\n    yield c, op  #!"), "operation to blame first"),
    "recursion": (
        definition("if f(op):\n    yield op") + "def f(op):\n    return f(op)  #!\n",
        "calls itself",
    ),
    "placeholder": (definition("yield op", doc='{opp} is odd."""  #!\n    """'), "did you mean `op`?"),
    "brace": (definition("yield op", doc='{op is odd."""  #!\n    """'), "bad docstring"),
    "no docstring": (
        HEAD + '@anomaly("x")\ndef x(h):  #!\n    for op in h:\n        yield op\n',
        "no docstring",
    ),
    "no yield": (HEAD + '@anomaly("x")  #!\ndef x(h):\n    return []\n', "never yields"),
    "no name": (HEAD + "@anomaly  #!\ndef x(h):\n    yield\n", "takes a name first"),
    "not a function": (HEAD + 'x = anomaly("x")(5)  #!\n', "function"),
    "duplicate": (FINE.replace('"odd")', '"a1")  #!'), "already an anomaly named `A1`"),
    "bad name": (FINE.replace('"odd")', '"../x")  #!'), "cannot be the name"),
    "raises": (FINE + "1 / 0  #!\n", "ZeroDivisionError"),
    "exits": (FINE + "raise SystemExit(0)  #!\n", "SystemExit"),
    "syntax": (FINE + "def (  #!\n", "not valid Python"),
    "empty": ("#!\n", "declares nothing"),
    "detector": (FINE + '@detector("od")  #!\ndef fast(h):\n    return []\n', "did you mean `odd`?"),
    "action": (FINE + '@guard("comit")  #!\ndef g(h, op):\n    return True\n', "did you mean `commit`?"),
    "unused guard": (FINE + GUARD.replace(")\n", ")  #!\n", 1), "no level uses"),
    "above": (
        FINE + GUARD + 'x = level("x", above="L9", excludes=[odd], guards=[never])  #!\n',
        "no level `L9`",
    ),
    "taken": (
        FINE + GUARD + 'x = level("ssi", above="L1", excludes=[odd], guards=[never])  #!\n',
        "is taken",
    ),
    "lost level": (FINE + GUARD + 'level("x", above="L1", excludes=[odd], guards=[never])  #!\n', "not kept"),
    "len of None": (definition("if len(f(op)):  #!\n    yield op") + MAYBE, "`f(op)` may be None"),
    "loop over None": (definition("for c in f(op):  #!\n    yield op") + MAYBE, "may be None"),
    "wrong branch": (definition("if f(op) is None and len(f(op)):  #!\n    yield op") + MAYBE, "may be None"),
    "tested too late": (definition("if len(f(op)) and f(op):  #!\n    yield op") + MAYBE, "may be None"),
    "tested another": (
        definition("for k in h:\n    if f(k) and len(f(op)):  #!\n        yield op") + MAYBE,
        "may be None",
    ),
    "unused list": (definition("n = [len(f(k)) for k in h]  #!\nyield op") + MAYBE, "may be None"),
    "blames None": (definition("k = op if op.co else None\nyield k  #!", doc="{k}"), "may be None"),
    "view": (definition("if op.read_values.values().count(None):  #!\n    yield op"), "has no `.count`"),
    "no last return": (
        guarded("for k in op.io:\n    if k < effect:\n        return False  #!", "land", "op, effect"),
        "without a `return`",
    ),
    "bare return": (guarded("if op.io:\n    return  #!\nreturn True"), "can return None"),
    "helper's None": (guarded("return not op.io and f(op)  #!"), "can return None"),
    "shadowed": (marked(FINE) + "def odd(h):\n    pass\n", "this anomaly is not kept"),
    "defined twice": (marked(FINE) + definition("yield op", name="other"), "this anomaly is not kept"),
    "guard twice": (FINE + marked(GUARD) + GUARD + LEVEL, "this guard is not kept"),
    "level rebound": (FINE + GUARD + marked(LEVEL) + LEVEL.replace('"x"', '"y"'), "this level is not kept"),
    "in a list": (HEAD + MAKER + "mine = [make(1)]  #!\n", "not kept"),
    "in a loop": (HEAD + MAKER + "for n in (1, 2):\n    mine = make(n)  #!\n", "not kept"),
    "in a class": (
        FINE + "class Mine:  #!\n    fast = detector(odd)(lambda h: [])\n",
        "detector is not kept",
    ),
    "made twice": (
        HEAD + MAKER.replace('"odd")', '"odd")  #!') + "a, b = make(1), make(2)\n",
        "already an anomaly named `odd`",
    ),
    "unused twin": (
        f"{FINE}def make():\n{textwrap.indent(marked(GUARD), '    ')}    return never\n"
        f"never, other = make(), make()\n{LEVEL}",
        "no level uses",
    ),
    "machine": (
        FINE + 'from latticework.models.base import BASE\nmine = BASE.extended("mine")  #!\n',
        "nothing uses `mine`",
    ),
    "model": (
        FINE + "from latticework.models.base import BASE\nfrom latticework.proofs.model import Model\n"
        "Model(BASE, {})  #!\n",
        "this model is not kept",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_file_line_and_hint(tmp_path, name):
    source, message = FAULTS[name]
    file = tmp_path / "mine.py"
    file.write_text(source)
    with pytest.raises(DefinitionError) as caught:
        load([file])
    line = next(number for number, text in enumerate(source.splitlines(), start=1) if "#!" in text)
    assert re.match(rf"{re.escape(str(file))}:{line}: .+\n  hint: .", str(caught.value)), caught.value
    assert message in str(caught.value)


@pytest.mark.parametrize("command", [["verify"], ["check", "trace.jsonl"]])
def test_a_fault_exits_2_without_a_traceback(tmp_path, capsys, command):
    (tmp_path / "mine.py").write_text(FAULTS["field"][0])
    assert main([*command, "--with", str(tmp_path / "mine.py")]) == 2
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: ("# coding: latin-1\n# é\n" + text).encode("latin-1"),
        lambda text: ("# \f\n" + text).encode(),
    ],
)
def test_a_file_loads_however_it_was_saved(tmp_path, saved):
    (tmp_path / "my file.py").write_bytes(saved(FINE))
    assert fields_used(load([tmp_path / "my file.py"] * 2).anomalies["odd"]) == {"aborted"}


def test_a_file_may_be_given_and_imported_too(tmp_path):
    (tmp_path / "first_of_two.py").write_text(FINE)
    level = 'x = level("x", above="L1", excludes=[odd], guards=[never])\n'
    (tmp_path / "second.py").write_text(f"{HEAD}from first_of_two import odd\n{GUARD}{level}")
    assert load([tmp_path / "first_of_two.py", tmp_path / "second.py"]).excluded("x") == ("A1", "odd")


@pytest.mark.parametrize(
    "body",
    [
        "s = f(op)\nif s is None:\n    return True\nreturn len(s) > 1",
        "return f(op) is None or len(f(op)) > 1",
        "return len(f(op)) > 1 if f(op) else False",
        "s = f(op) if f(op) is not None else op.read_set\nreturn len(s) > 1",
        "return all(len(s) for s in [f(k) for k in h if f(k) is not None])",
        "return any(True for k in h if f(k) if len(f(k)) for c in f(k))",
        "t = op.read_time if op.io else None\nreturn not op.io or t < op.write_time",
        "k = op if op.io else None\nreturn k is not None and k.aborted",
        "extra = None\nreturn extra is None or len(extra) > 1",
        "return bool(f(op))",
        "if op.read_time < 1:\n    return True\nelif op.read_time >= 1:\n    return False",
    ],
)
def test_a_proper_test_for_none_is_accepted(tmp_path, body):
    (tmp_path / "mine.py").write_text(guarded(body))
    assert "x" in load([tmp_path / "mine.py"]).levels


def test_a_guard_may_be_made_inside_its_level(tmp_path):
    inline = LEVEL.replace("[never]", '[guard("commit")(never)]')
    (tmp_path / "mine.py").write_text(f"{FINE}def never(h, op):\n    return False\n{inline}")
    assert len(load([tmp_path / "mine.py"]).levels["x"].guards) == 1


def test_the_cross_check_finds_a_translator_that_overlooks_none(monkeypatch):
    assert raising.never_raises().verdict == "sampled"
    with monkeypatch.context() as patch:
        patch.setattr(Frame, "certain", lambda self, node, value, *_: value)
        assert "CPython raises" in raising.never_raises().detail
    monkeypatch.setattr(Frame, "given", lambda self, fact: self)
    assert "refuses a proper test" in raising.never_raises().detail


def test_the_shipped_definitions_keep_to_the_subset():
    anomalies = load().anomalies.values()
    assert len(anomalies) >= 13
    assert all(anomaly_formula(each, explained=True).sort is None for each in anomalies)


def test_only_the_fields_that_it_cannot_fire_without_are_lacking(tmp_path):
    (tmp_path / "mine.py").write_text(definition("if not op.aborted and op.co != op.io:\n    yield op"))
    odd = load([tmp_path / "mine.py"]).anomalies["odd"]
    assert needs.lacking(odd, frozenset({"aborted", "preds"})) == ()
    assert needs.lacking(odd, frozenset({"aborted", "co"})) == ("co",)


def test_an_anomaly_too_large_for_small_histories_lacks_only_what_it_needs(tmp_path):
    slow = "if not op.aborted and op.preds and op.write_time - op.read_time > 30:\n    yield op"
    (tmp_path / "mine.py").write_text(definition(slow))
    odd = load([tmp_path / "mine.py"]).anomalies["odd"]
    assert needs.lacking(odd, frozenset({"aborted"})) == ()
    assert needs.lacking(odd, frozenset({"aborted", "preds"})) == ("preds",)


@pytest.mark.parametrize(
    ("test", "steps"),
    [
        ("any(other is not op for other in h)", 4),
        ("[other.agent for other in h].count(op.agent) > 1", 4),
        ("clashes(op)", 2),
    ],
)
def test_natural_code_runs_on_z3(tmp_path, test, steps):
    helper = (
        "def clashes(op):\n    if op.aborted:\n        return False\n    return op.read_set & op.write_set\n"
    )
    (tmp_path / "mine.py").write_text(definition(f"if {test}:\n    yield op") + helper)
    odd = load([tmp_path / "mine.py"]).anomalies["odd"]
    assert len(bounded.shortest(odd, bounds(ops=2, steps=4))) == steps
    assert "h" in generated(odd)


def test_new_never_overwrites_and_refuses_a_bad_name(tmp_path, capsys):
    assert main(["new", "anomaly", "any", "--out", str(tmp_path)]) == 0
    assert "any" in load([tmp_path / "any_anomaly.py"]).anomalies
    for name in ("any", "A1", "../x"):
        assert main(["new", "anomaly", name, "--out", str(tmp_path)]) == 2
    assert [each.name for each in tmp_path.iterdir()] == ["any_anomaly.py"]
