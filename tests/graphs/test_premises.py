"""An agent that reads the store with one tool and writes it with another."""

import threading

import pytest
from graphs.kit import LONG, NS, THREAD, agent, answers, found, invoke, meanwhile, scripted
from graphs.stores import put_past_the_guard
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore

from latticework.langgraph import GuardedStore, Recorder, ToolGuard, read_only

READ = [("read", {})]
STALE = 'The stored item "memory/doc" changed after it was read. Call read again and redo the work.'


def read():
    """Read the document."""
    return get_store().get(NS, "doc").value["text"]


def write(text: str, key: str = "doc"):
    """Write a document."""
    get_store().put(NS, key, {"text": text})
    return "written"


def append(text: str):
    """Add to the document."""
    return write(read() + text)


def mail():
    """Mail what was read."""
    return "mailed"


TOOLS = [read_only(read), write, append, mail]


@pytest.fixture
def store():
    store = GuardedStore(InMemoryStore())
    store.put(NS, "doc", {"text": "a"})
    return store


def edited(store, calls, *texts):
    """The model plans these calls while somebody else edits the document."""

    def turn():
        for text in texts:
            meanwhile(lambda text=text: store.put(NS, "doc", {"text": text}))
        return calls

    return turn


def run(host, mode, store, model, guard, tools=TOOLS):
    recorder = Recorder()
    state = invoke(mode, recorder.watch(agent(host, model, tools, guard, store=store)))
    return answers(state), store.get(NS, "doc").value["text"], found(recorder)


def test_which_calls_share_a_task(host):
    def task(runtime: ToolRuntime):
        """Name the task."""
        return runtime.execution_info.task_id

    one, sibling, later = answers(
        invoke("sync", agent(host, scripted([("task", {})] * 2, [("task", {})]), [task]))
    )
    assert (one == sibling) == (host == "ToolNode")
    assert later not in (one, sibling)


def test_siblings_are_recorded_as_separate_operations(host, mode, store):
    both = threading.Barrier(2, timeout=LONG)

    def edit(text: str):
        """Add to the document."""
        old = read()
        both.wait()
        return write(old + text)

    _, text, anomalies = run(host, mode, store, scripted([("edit", {"text": t}) for t in "bc"]), None, [edit])
    assert text in ("ab", "ac")
    assert anomalies - {"A6"} == {"lost-update"}


@pytest.mark.parametrize("tools", [TOOLS, [read, write]], ids=["marked", "unmarked"])
def test_a_read_and_its_later_write_are_recorded_as_one(host, mode, store, tools):
    model = scripted(READ, edited(store, [("write", {"text": "a!"})], "b"))
    assert run(host, mode, store, model, None, tools) == (["a", "written"], "a!", {"A1", "lost-update"})


def test_the_guard_sends_the_model_back_to_read(host, mode, store):
    model = scripted(READ, edited(store, [("write", {"text": "a!"})], "b"), READ, [("write", {"text": "b!"})])
    assert run(host, mode, store, model, ToolGuard()) == (
        ["a", f"Not run. {STALE}", "b", "written"],
        "b!",
        set(),
    )


@pytest.mark.parametrize("texts", ["b", "ba"], ids=["changed", "changed back"])
def test_an_outside_effect_on_a_stale_read_is_found_or_refused(host, store, texts):
    model = scripted(READ, edited(store, [("mail", {})], *texts))
    assert run(host, "sync", store, model, None)[::2] == (["a", "mailed"], {"A1"})
    store.put(NS, "doc", {"text": "a"})
    assert run(host, "sync", store, model, ToolGuard())[::2] == (["a", f"Not run. {STALE}"], set())


def test_a_read_in_the_same_batch_does_not_count_as_the_model_has_not_seen_it(host, store):
    model = scripted(READ, edited(store, [*READ, ("write", {"text": "a!"})], "b"))
    assert run(host, "sync", store, model, ToolGuard()) == (["a", "b", f"Not run. {STALE}"], "b", set())


def test_the_agents_own_writes_do_not_make_it_stale(host, mode, store):
    edits = [
        ("append", {"text": "b"}),
        ("append", {"text": "c"}),
        ("write", {"text": "x", "key": "k"}),
        ("mail", {}),
    ]
    model = scripted(READ, edits, [("write", {"text": "abcd"})])
    assert run(host, mode, store, model, ToolGuard()) == (
        ["a", *["written"] * 3, "mailed", "written"],
        "abcd",
        set(),
    )


def test_siblings_that_each_write_one_of_the_items_read_are_no_write_skew(host, store):
    @read_only
    def read():
        """Read every document."""
        return len(get_store().search(NS))

    store.put(NS, "k", {"text": "a"})
    model = scripted(READ, [("write", {"text": "b"}), ("write", {"text": "c", "key": "k"})])
    assert run(host, "sync", store, model, ToolGuard(), [read, write]) == (
        ["2", "written", "written"],
        "b",
        set(),
    )


def test_a_call_may_not_overwrite_its_sibling_unread(host, mode, store):
    model = scripted(READ, [("write", {"text": "ab"}), ("write", {"text": "ac"})])
    said, text, anomalies = run(host, mode, store, model, ToolGuard())
    withheld = f"The call ran, but a put was not stored. {STALE} It answered: written"
    assert (said[2], text, anomalies) == (withheld, "ab", set())


@pytest.mark.parametrize(("text", "answer"), [("a", "mailed"), ("b", f"Not run. {STALE}")])
def test_what_was_read_outlives_a_restart(host, store, text, answer):
    saver, model = InMemorySaver(), scripted(READ, [("mail", {})])
    app = agent(host, model, TOOLS, ToolGuard(), store=store, checkpointer=saver, interrupt_after=["tools"])
    invoke("sync", app, (), THREAD)
    put_past_the_guard(store, NS, "doc", {"text": text})
    app = agent(host, model, TOOLS, ToolGuard(), store=GuardedStore(store.inner), checkpointer=saver)
    assert answers(invoke("sync", app, None, THREAD)) == ["a", answer]


def test_reads_are_forgotten_when_the_user_speaks(host, store):
    recorder, model = Recorder(), scripted(READ, "Read.", edited(store, [("mail", {})], "b"))
    app = recorder.watch(agent(host, model, TOOLS, ToolGuard(), store=store, checkpointer=InMemorySaver()))
    invoke("sync", app, (), THREAD)
    assert (answers(invoke("sync", app, (), THREAD)), found(recorder)) == (["a", "mailed"], set())


def test_no_stored_value_gets_into_the_transcript(host, store):
    @read_only
    def read():
        """Say whether there is a document."""
        return str(bool(get_store().get(NS, "doc")))

    store.put(NS, "doc", {"text": "secret one"})
    model = scripted(READ, edited(store, [("mail", {})], "secret two"))
    state = invoke("sync", agent(host, model, [read, mail], ToolGuard(), store=store))
    assert STALE in answers(state)[1]
    assert "secret" not in repr(state)
