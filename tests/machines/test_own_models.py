"""A user's model: what must not pass, what is refused, and that the engines agree on it."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from latticework.cli import main
from latticework.extensions import load
from latticework.spec.errors import DefinitionError

EXAMPLES = Path(__file__).parents[2] / "examples" / "protocols"
JOBS = '''
class State(Record):
    seen: frozenset[Job] = frozenset()
    done: frozenset[Job] = frozenset()
    count: int = 0

def see(s: State, job: Job) -> State:
    """{job} is seen."""
    return replace(s, seen=s.seen | {job})

def do(s: State, job: Job) -> State:
    return replace(s, done=s.done | {job}, count=s.count + 1)

def is_due(s: State, job: Job) -> bool:
    return job in s.seen and job not in s.done

def safe(s: State) -> bool:
    return s.done <= s.seen

MACHINE = Machine("jobs", State(), [see, Action(do, [is_due])])
MODEL = Model(MACHINE, invariants=[safe])
'''
SAFE = "return s.done <= s.seen"


def changed(*pairs, text=JOBS):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def verdicts(outcomes):
    return {each: outcome.verdict for each, outcome in outcomes.items() if not outcome.ok}


def test_the_plain_model_passes(written, verify):
    outcomes = verify(written(JOBS))
    assert verdicts(outcomes) == {}
    assert outcomes["invariant/jobs/safe/z3-induction"].verdict == "proved"


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("return s.done <= s.done", "true of every state"),
        ("return len(s.done) < 5", "true of every state"),
        ("return all(job in s.seen for job in s.done - s.seen)", "does it come to `job in s.seen`"),
        (
            "return seen(s, s.done - s.seen)\ndef seen(s, js):\n    return all(j in s.seen for j in js)",
            "does it come to `j in s.seen`",
        ),
        ("return s.count >= 0 or s.done == s.seen", "does it come to `s.done == s.seen`"),
    ],
)
def test_an_invariant_that_says_nothing_is_no_pass(written, verify, claim, reason):
    outcome = verify(written(changed(SAFE, claim)), "inhabited/*")["inhabited/jobs/safe/explore"]
    assert outcome.verdict == "unknown" and reason in outcome.detail


@pytest.mark.parametrize("setting", ["", ", lost=False", ", lost=s.lost and job in s.done"])
def test_an_invariant_about_a_field_that_nothing_sets_is_no_pass(written, verify, setting):
    text = changed(
        SAFE, "return not s.lost", "    count: int = 0", "    count: int = 0\n    lost: bool = False"
    )
    text = changed("s.count + 1", "s.count + 1" + setting, text=text)
    assert verdicts(verify(written(text))) == {"inhabited/jobs/safe/explore": "unknown"}


def test_an_action_that_changes_nothing_is_no_pass(written, verify):
    text = changed("s.done | {job}, count=s.count + 1", "s.done - {job}")
    (outcome,) = verify(written(text), "progress/*").values()
    assert outcome.verdict == "unknown" and "`do` never changes the state" in outcome.detail


def test_a_step_that_raises_only_beyond_the_bounds_is_not_proved(written, verify):
    third = "s.count + 1 if len(s.seen) < 3 else s.ages[job] + 1"
    text = changed("int = 0", "int = 0\n    ages: Map[Job, int] = Map()", "s.count + 1", third)
    with pytest.raises(DefinitionError, match="NoneType"):
        verify(written(text), "*/z3-induction")


@pytest.mark.parametrize(("kept", "verdict"), [("job", "proved"), ("s.last if s.log else job", "refuted")])
def test_an_index_can_count_from_the_end(written, verify, kept, verdict):
    text = f"""
    class State(Record):
        log: tuple[Job, ...] = ()
        last: None | Job = None
    def add(s: State, job: Job) -> State:
        return replace(s, log=(*s.log, job), last={kept})
    def safe(s: State) -> bool:
        return not s.log or s.log[-1] == s.last
    MODEL = Model(Machine("log", State(), [add]), invariants=[safe])
    """
    outcomes = verify(written(text), "invariant/*")
    assert outcomes["invariant/log/safe/z3-induction"].verdict == verdict
    assert {each.ok for each in outcomes.values()} == {verdict == "proved"}


def test_an_action_that_never_happens_is_refuted(written, verify):
    outcomes = verify(written(changed("job not in s.done", "job in s.done")))
    assert "`do` is never enabled" in outcomes["progress/jobs/every-action/explore"].detail


@pytest.mark.parametrize(("claim", "steps"), [("len(s.done) < 3", 6), ("s.count < 4", 8)])
def test_a_bug_that_the_bounds_hide_is_found(written, verify, claim, steps):
    outcomes = verify(written(changed(SAFE, f"return {claim}")), "invariant/*")
    assert verdicts(outcomes) == {"invariant/jobs/safe/z3-induction": "refuted"}
    found = outcomes["invariant/jobs/safe/z3-induction"]
    assert len(found.witness.steps) == steps and "too small" in found.detail


def test_what_is_neither_proved_nor_refuted_is_unknown_until_the_user_settles_for_bounds(written, verify):
    text = changed(SAFE, "return s.count <= len(s.seen)")
    outcomes = verify(written(text))
    assert verdicts(outcomes) == {"invariant/jobs/safe/z3-induction": "unknown"}
    assert "Job=5" in outcomes["invariant/jobs/safe/z3-induction"].detail
    assert verdicts(verify(written(changed("[safe]", '[safe], engines=["explore"]', text=text)))) == {}


def test_a_number_can_be_negative(written, verify):
    text = changed("job: Job) -> State:\n    return", "job: Job, by: int) -> State:\n    return")
    text = changed("s.count + 1", "s.count + by", SAFE, "return s.count >= 0", text=text)
    outcomes = verify(written(text), "invariant/*")
    assert {each.witness.steps[-1].args["by"] for each in outcomes.values()} == {-1}


def test_a_false_lemma_proves_nothing(written, verify):
    lemma = "def lemma(s: State) -> bool:\n    return not s.done\n\nMACHINE ="
    outcomes = verify(written(changed("MACHINE =", lemma, "[is_due])]", "[is_due])], [lemma]")))
    assert "lemma `lemma` is false" in outcomes["invariant/jobs/safe/z3-induction"].witness.sentence


def test_progress_needs_its_fairness_and_both_engines_say_so(written, verify):
    claims = "claims=[LeadsTo(is_due, is_done, fair=[do]), LeadsTo(is_due, is_done, fair=[see], name='lazy')]"
    done = "def is_done(s: State, job: Job) -> bool:\n    return job in s.done\n\nMACHINE ="
    outcomes = verify(
        written(changed("MACHINE =", done, "[safe]", f"[safe], {claims}")), "progress/*/tlc", "progress/*"
    )
    assert verdicts(outcomes) == {f"progress/jobs/lazy/{each}": "refuted" for each in ("explore", "tlc")}
    assert outcomes["progress/jobs/lazy/explore"].witness.loop == 2


def test_a_fair_cycle_that_starves_is_found(written, verify):
    text = """
    class State(Record):
        on: bool = False
        won: bool = False
    def flip(s: State) -> State:
        return replace(s, on=not s.on)
    def win(s: State) -> State:
        return replace(s, won=True)
    def is_on(s: State) -> bool:
        return s.on
    def has_won(s: State) -> bool:
        return s.won
    MODEL = Model(
        Machine("flicker", State(), [flip, Action(win, [is_on])]),
        claims=[LeadsTo(is_on, has_won, fair=[flip, win]), LeadsTo(has_won, has_won, fair=[])],
    )
    """
    outcomes = verify(written(text), "progress/*-leads-*")
    starved = outcomes["progress/flicker/is-on-leads-to-has-won/explore"].witness
    assert ([step.action for step in starved.steps], starved.loop) == (["flip"] * 3, 1)
    assert outcomes["progress/flicker/has-won-leads-to-has-won/explore"].verdict == "unknown"


@pytest.mark.parametrize(("succeeds", "verdict"), [("s.tries < 0", "unknown"), ("s.tries > 0", "exhausted")])
def test_a_retry_that_counts_for_ever_is_not_hidden_by_the_bounds(written, verify, succeeds, verdict):
    text = f"""
    class State(Record):
        tries: int = 0
        done: bool = False
    def retry(s: State) -> State:
        return replace(s, tries=s.tries + 1)
    def succeed(s: State) -> State:
        return replace(s, done=True)
    def may_succeed(s: State) -> bool:
        return {succeeds}
    def is_done(s: State) -> bool:
        return s.done
    def is_trying(s: State) -> bool:
        return not s.done
    MACHINE = Machine("retries", State(), [retry, Action(succeed, [may_succeed])])
    MODEL = Model(MACHINE, claims=[LeadsTo(is_trying, is_done, fair=[retry, succeed])])
    """
    assert [each.verdict for each in verify(written(text), "*-leads-*").values()] == [verdict]


@pytest.mark.parametrize(("field", "verdict"), [("version", "unknown"), ("clock", "exhausted")])
def test_the_bounds_do_not_stop_what_starves_a_commit(written, verify, field, verdict):
    text = f"""
    class State(Record):
        version: int = 0
        clock: int = 0
        seen: int | None = None
        done: bool = False
    def read(s: State) -> State:
        return replace(s, seen=s.version)
    def commit(s: State) -> State:
        return replace(s, done=True)
    def meanwhile(s: State) -> State:
        return replace(s, {field}=s.{field} + 1)
    def is_current(s: State) -> bool:
        return s.seen == s.version
    def is_done(s: State) -> bool:
        return s.done
    def is_trying(s: State) -> bool:
        return not s.done
    MACHINE = Machine("optimistic", State(), [read, Action(commit, [is_current]), meanwhile])
    MODEL = Model(MACHINE, claims=[LeadsTo(is_trying, is_done, fair=[read, commit])])
    """
    assert [each.verdict for each in verify(written(text), "*-leads-*").values()] == [verdict]


def test_past_the_bounds_a_fair_step_takes_a_larger_argument(written, verify):
    text = """
    class State(Record):
        asked: int = 0
        pending: frozenset[int] = frozenset()
    def ask(s: State) -> State:
        return replace(s, asked=s.asked + 1, pending=s.pending | {s.asked + 1})
    def answer(s: State, number: int) -> State:
        return replace(s, pending=s.pending - {number})
    def is_idle(s: State) -> bool:
        return not s.pending
    def is_waiting(s: State) -> bool:
        return bool(s.pending)
    def move(s: State) -> State:
        return replace(s, asked=s.asked + 1, pending=frozenset({s.asked + 1}))
    def is_last(s: State) -> bool:
        return s.asked == 3 and 3 in s.pending
    MACHINE = Machine("numbers", State(), [Action(ask, [is_idle]), answer, Action(move, [is_last])])
    MODEL = Model(MACHINE, bounds={int: 3}, claims=[LeadsTo(is_waiting, is_idle, fair=[answer])])
    """
    assert [each.verdict for each in verify(written(text), "*-leads-*").values()] == ["exhausted"]


EVERY_TYPE = """
Turn = NewType("Turn", int)
class Colour(StrEnum):
    RED = "red"
    GREEN = "green"
class Slot(Record):
    job: Job | None = None
    turn: Turn = 0
class State(Record):
    search: Map[Turn, Slot] = Map()
    place: tuple[Job, ...] = ()
    b: Slot | None = None
    state: Colour = Colour.RED
    turns: frozenset[Turn] = frozenset()
    tags: Map[Job, Turn | None] = Map()

def book(s: State, job: Job | None) -> State:
    turn = max(s.turns) + 1 if s.turns else Turn(0)
    return replace(s, search=s.search | {turn: Slot(job, turn)}, turns=s.turns | {turn}, b=Slot(turn=turn))
def log(s: State, jobs: frozenset[Job]) -> State:
    return replace(s, place=(*s.place, max(jobs)), state=Colour.GREEN if s.place else s.state)
def tag(s: State, tags: Map[Job, Turn | None], keep: bool) -> State:
    return replace(s, tags=s.tags | tags if keep else s.tags - tags.keys(), b=None)
def is_first(s: State, jobs: frozenset[Job]) -> bool:
    return len(jobs) > len(s.place) and s.place.count(max(jobs)) == 0 and s.state is Colour.RED
def is_one_known(s: State, tags: Map[Job, Turn | None]) -> bool:
    known = all(t is None or (t in s.search and s.search[t].job == job) for job, t in tags.items())
    return len(tags) == 1 and known
def in_order(s: State) -> bool:
    return all(s.search[turn].turn == turn for turn in s.search) and (s.b is None or s.b.turn in s.turns)
MACHINE = Machine("every-type", State(), [book, Action(log, [is_first]), Action(tag, [is_one_known])])
MODEL = Model(MACHINE, invariants=[in_order], bounds={Turn: 1})
"""


def test_every_engine_takes_every_type(written, verify):
    outcomes = verify(written(EVERY_TYPE), "*/tlc", "*")
    assert verdicts(outcomes) == {}
    assert outcomes["invariant/every-type/in-order/z3-induction"].verdict == "proved"
    assert "Both reach 568 states" in outcomes["agrees/every-type/explorer/tlc"].detail


REFUSED = {
    "unlisted invariant": (
        ("MACHINE =", "def other(s):  #!\n    return True\nMACHINE ="),
        "nothing uses `other`",
    ),
    "unlisted action": (
        ("[see, ", "[", "def see(s: State, job: Job) -> State:", "def see(s, job: Job):  #!"),
        "nothing uses",
    ),
    "misnamed state": (
        ("MACHINE =", "def other(state: State):  #!\n    return True\nMACHINE ="),
        "nothing uses",
    ),
    "shadowed": (("MACHINE =", "def safe(s):  #!\n    return s.count >= 0\nMACHINE ="), "defined twice"),
    "dropped machine": (("MODEL =", "MACHINE.replacing(is_due)  #!\nMODEL ="), "not kept"),
    "lost model": (("[safe])", "[safe])  #!\nMODEL = Model(MACHINE, goals=[safe])"), "not kept"),
    "unused driver": (("MODEL =", "class Real(Driver):  #!\n    pass\nMODEL ="), "driver=Real"),
    "outside the subset": ((SAFE, "return sum(1 for job in s.done) < 3  #!"), "outside the subset"),
    "deep in a new value": (("count=s.count + 1)", "count=s.count * 2)  #!"), "outside the subset"),
    "no return": (
        ("def safe(s: State) -> bool:", "def safe(s):  #!", SAFE, "if s.done:\n        return True"),
        "None",
    ),
    "a list for all": (
        ("def safe(s: State) -> bool:", "def safe(s):  #!", SAFE, "return [j in s.seen for j in s.done]"),
        "a list",
    ),
    "no such field": (("count=s.count + 1)", "cuont=1)  #!"), "did you mean `count`"),
    "wrong type": (
        ("def do(s: State, job: Job) -> State:", "def do(s, job: Job):  #!", "s.count + 1", "job"),
        "mixed",
    ),
    "a word": (
        ("def do(s: State, job: Job) -> State:", "def do(s, job: Job):  #!", "s.count + 1", '"many"'),
        "StrEnum",
    ),
    "no type": (("def do(s: State, job: Job) -> State:", "def do(s, job):  #!"), "needs a type"),
    "plain str": (("def do(s: State, job: Job) -> State:", "def do(s, job: str):  #!"), "NewType"),
    "guard's argument": (
        ("def is_due(s: State, job: Job) -> bool:", "def is_due(s, job, who):  #!"),
        "`do` lacks",
    ),
    "docstring": (
        ("def see(s: State, job: Job) -> State:", "def see(s, job: Job):  #!", "{job} is", "{jab} is"),
        "{jab}",
    ),
    "mutable field": (
        ("done: frozenset[Job] = frozenset()", "done: set[Job] = frozenset()  #!"),
        "cannot hold a set",
    ),
    "first state": (("count: int = 0", "count: int = None  #!"), "s.count is None"),
    "set of pairs": (
        ("count: int = 0", "count: frozenset[tuple[Job, Job]] = frozenset()  #!"),
        "set of pairs",
    ),
    "hook": (
        ("count: int = 0", "count: int = 0\n    def __post_init__(self):  #!\n        pass"),
        "of its own",
    ),
    "endless record": (("count: int = 0", 'count: "State | None" = None  #!'), "cannot hold another"),
    "unpacking": (("count=s.count + 1)", "count=len({**Map()}))  #!"), "`**`"),
    "a field is set": (('"""{job} is seen."""', "s.count += 1  #!"), "never changed"),
    "guards apart": (("[safe])", "[safe])  #!", "[is_due])", "[is_due], [safe])"), "more than its guards"),
    "goal met at first": (
        ("invariants=", "goals=", "def safe(s: State) -> bool:", "def safe(s):  #!"),
        "before any step",
    ),
    "assumes a function": (("[safe])", "[safe], assumes=safe)  #!"), "is a guard"),
    "fair by name": (("[safe])", "[safe], claims=[LeadsTo(safe, safe, ['do'])])  #!"), "takes functions"),
    "too many choices": (
        ("int = 0", "int = 100", "def do(s: State,", "def do(s: State, by: int,", "[safe])", "[safe])  #!"),
        "holds 100",
    ),
    "no claim": ((", invariants=[safe])", ")  #!", "def safe(s: State", "def other(t"), "claims nothing"),
    "bound": (("[safe])", '[safe], bounds={"Jobs": 3})  #!'), "did you mean `Job`"),
    "engine": (("[safe])", '[safe], engines=["z3"])  #!'), "no engine `z3`"),
    "lambda": (("[safe])", "[safe, lambda s: True])  #!"), "`def`"),
    "taken name": (('"jobs"', '"outbox"', "[safe])", "[safe])  #!"), "is taken"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_fault_is_refused_at_its_line(written, case):
    pairs, words = REFUSED[case]
    file = written(changed(*pairs))
    (line,) = (n for n, text in enumerate(file.read_text().splitlines(), start=1) if "#!" in text)
    with pytest.raises(DefinitionError) as raised:
        load([file], machines=True)
    assert (raised.value.line, words in str(raised.value)) == (line, True), raised.value


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (("seen=s.seen | {job}", "seen={job}"), "after `see`, s.seen is {'job1'}"),
        (
            (
                "count: int = 0",
                "count: int = 0\n    ages: Map[Job, int] = Map()",
                "s.count + 1",
                "s.ages[job]",
            ),
            "None",
        ),
        (
            (
                "count: int = 0",
                "count: int = 0\n    ages: Map[Job, int] = Map()",
                "job in s.seen",
                "s.ages[job] > 0",
            ),
            "TypeError",
        ),
    ],
)
def test_what_cpython_stumbles_on_is_an_error_and_no_pass(written, verify, pairs, words):
    with pytest.raises(DefinitionError, match=words):
        verify(written(changed(*pairs)))


def test_only_verify_takes_a_file_of_machines(written):
    with pytest.raises(DefinitionError, match="only machines"):
        load([written(JOBS)])


def test_bounds_can_be_raised_on_the_command_line(written, tmp_path, capsys):
    file = written(changed(SAFE, "return len(s.done) < 3"))
    run = ["verify", "--with", str(file), "--only", "invariant/*/explore", "--out", str(tmp_path / "out")]
    assert (main(run), main([*run, "--bounds", "Job=3"]), main([*run, "--deep"])) == (0, 1, 1)


def test_a_glob_is_meant_of_the_files_own_machines(written, capsys):
    assert main(["verify", "--with", str(written(JOBS)), "--only", "progress/*", "--list"]) == 0
    assert capsys.readouterr().out.split() == ["progress/jobs/every-action/explore"]


def test_another_run_writes_the_same_bytes(tmp_path):
    def run(seed):
        files = [
            word for name in ("approval", "lease_broken") for word in ("--with", EXAMPLES / f"{name}.py")
        ]
        command = [
            sys.executable,
            "-m",
            "latticework",
            "verify",
            *files,
            "--only",
            "invariant/*/z3-induction",
        ]
        subprocess.run(
            [*command, "--out", tmp_path / seed],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
        )
        return {path.name: path.read_bytes() for path in (tmp_path / seed).rglob("*.*")}

    first = run("1")
    assert b"_lemma_1" in first["approval.html"] and first == run("2")


DRIVEN = changed(
    "MODEL = Model(MACHINE, invariants=[safe])",
    """
class Real(Driver):
    def __init__(self):
        self.seen, self.done = set(), set()
    def see(self, job):
        self.seen.add(job)
    def do(self, job):
        if job not in self.seen or job in self.done:
            return False
        self.done.add(job)
    def abstract(self):
        return {"seen": self.seen, "done": self.done}
MODEL = Model(MACHINE, invariants=[safe], driver=Real)
""",
)


def test_right_code_keeps_in_step_and_the_verdict_says_what_was_left_out(written, verify):
    outcomes = verify(written(DRIVEN), "refines/*")
    assert [each.verdict for each in outcomes.values()] == ["sampled", "exhausted"]
    assert all("Not compared: `count`." in each.detail for each in outcomes.values())


@pytest.mark.parametrize(
    ("pairs", "steps", "words"),
    [
        ((" or job in self.done", ""), 3, "allows what its machine refuses by `is_due`"),
        (("job in self.done", "self.done"), 4, "refuses"),
        (
            ("self.done.add(job)", "self.done = {job}"),
            4,
            "In the code `done` is job2, and in the machine job1 and job2.",
        ),
        (("return False", "raise KeyError(job)"), 1, "It raised KeyError('job1')."),
    ],
)
def test_wrong_code_gets_the_shortest_run_as_a_test(written, verify, monkeypatch, pairs, steps, words):
    file = written(changed(*pairs, text=DRIVEN))
    outcomes = verify(file, "refines/*")
    assert {each.verdict for each in outcomes.values()} == {"refuted"}
    found = outcomes["refines/jobs/code/explore"]
    assert len(found.witness.steps) == steps and words in found.detail
    monkeypatch.syspath_prepend(file.parent)
    (test,) = (
        each for name, each in runpy.run_path(written(found.paste, head="")).items() if "test_" in name
    )
    with pytest.raises(AssertionError, match="The real jobs"):
        test()


def test_the_lock_step_as_an_assertion(written, monkeypatch):
    from latticework import assert_lock_step

    right, wrong = written(DRIVEN), written(changed(" or job in self.done", "", text=DRIVEN))
    monkeypatch.syspath_prepend(right.parent)
    steps = [(action, {"job": "job1"}) for action in ("see", "do", "do")]
    for given in (steps, None):
        assert_lock_step(__import__(right.stem).MODEL, given)
        with pytest.raises(AssertionError, match="is_due"):
            assert_lock_step(__import__(wrong.stem).MODEL, given)


def test_the_console_says_what_the_lock_step_left_out(written, tmp_path, capsys):
    only = ["--only", "refines/*/explore", "--out", str(tmp_path / "out")]
    assert main(["verify", "--with", str(written(DRIVEN)), *only]) == 0
    assert "Not compared: `count`." in " ".join(capsys.readouterr().out.split())


def test_a_lock_step_that_any_code_would_pass_is_no_pass(written, verify):
    text = changed("count: int = 0", "count: int = 0\n    up: bool = True", text=DRIVEN)
    text = changed(
        '{"seen": self.seen, "done": self.done}', '{"up": True}\n    assumed = [is_due]', text=text
    )
    assert verdicts(verify(written(text), "refines/*/explore")) == {"refines/jobs/code/explore": "unknown"}


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (("set(), set()", "set(), self.shared\n    shared = set()"), "a new driver has frozenset"),
        (('"done": self.done', '"done": list(self.done)'), "where the first state has"),
        (("__init__(self)", "__init__(self, url)"), "take only `self`"),
        (("(Driver):", "(Driver):\n    refusals = (Exception,)"), "a crash would pass"),
    ],
)
def test_a_faulty_driver_is_refused(written, verify, pairs, words):
    with pytest.raises(DefinitionError, match=words):
        verify(written(changed(*pairs, text=DRIVEN)), "refines/*/explore")


def test_a_divergence_that_does_not_repeat_says_so(written, verify):
    text = changed(
        "set(), set()", "self.shared, set()\n    shared = set()", '"seen": self.seen, ', "", text=DRIVEN
    )
    text = changed(
        "self.seen.add(job)", "if job in self.seen: return False\n        self.seen.add(job)", text=text
    )
    (outcome,) = verify(written(text), "refines/*/explore").values()
    assert outcome.verdict == "refuted" and "Drivers may share state" in outcome.detail


def test_a_driver_that_shows_nothing_is_refused(written, verify):
    with pytest.raises(DefinitionError, match="`abstract` returns"):
        verify(written(changed('{"seen": self.seen, "done": self.done}', "{}", text=DRIVEN)), "refines/*")
