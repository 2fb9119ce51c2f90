"""A key-value store whose nodes hand keys over to each other, in messages that take any time."""

from typing import NewType

from latticework import Action, Machine, Map, Model, Record, replace

Node = NewType("Node", str)
Key = NewType("Key", str)
Value = NewType("Value", str)
Tables = Map[Node, Map[Key, Value]]


class State(Record):
    tables: Tables = Map()  # the keys that each node serves
    in_flight: Tables = Map()  # the keys on their way to each node
    latest: Map[Key, Value] = Map()  # what was last put under each key


def table(tables: Tables, node: Node) -> Map[Key, Value]:
    return tables.get(node, Map())


def adding(tables: Tables, node: Node, key: Key, value: Value) -> Tables:
    return tables | {node: table(tables, node) | {key: value}}


def removing(tables: Tables, node: Node, key: Key) -> Tables:
    return tables | {node: tables[node] - {key}}


def put(s: State, node: Node, key: Key, value: Value) -> State:
    """{node} stores {value} under {key}."""
    return replace(s, tables=adding(s.tables, node, key, value), latest=s.latest | {key: value})


def hand_over(s: State, node: Node, key: Key, to: Node) -> State:
    """{node} sends {key} to {to}."""
    in_flight = adding(s.in_flight, to, key, s.tables[node][key])
    return replace(s, tables=removing(s.tables, node, key), in_flight=in_flight)


def receive(s: State, node: Node, key: Key) -> State:
    """{node} receives {key}."""
    tables = adding(s.tables, node, key, s.in_flight[node][key])
    return replace(s, tables=tables, in_flight=removing(s.in_flight, node, key))


def serves(s: State, node: Node, key: Key) -> bool:
    """The node has the key."""
    return key in table(s.tables, node)


def may_put(s: State, node: Node, key: Key) -> bool:
    """The node has the key, or the key is new."""
    return serves(s, node, key) or key not in s.latest


def is_on_its_way(s: State, node: Node, key: Key) -> bool:
    """The key was sent to the node."""
    return key in table(s.in_flight, node)


def one_owner(s: State) -> bool:
    """No two nodes serve the same key."""
    return all(a == b for a in s.tables for b in s.tables for key in s.tables[a] if key in s.tables[b])


def reads_are_fresh(s: State) -> bool:
    """Whichever node serves a key has the value that was last put there."""
    return all(s.tables[node][key] == s.latest[key] for node in s.tables for key in s.tables[node])


SHARDED_STORE = Machine(
    "sharded-store",
    State(),
    [Action(put, [may_put]), Action(hand_over, [serves]), Action(receive, [is_on_its_way])],
)
MODEL = Model(
    SHARDED_STORE,
    invariants=[one_owner, reads_are_fresh],
    assumes="No hand-over is delivered twice, and a node can tell that a key is new.",
)
