"""From a call's arguments to its key."""

from datetime import date
from decimal import Decimal
from enum import Enum
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latticework import Runtime
from latticework.runtimes.engine.keying import Keying
from latticework.spec.errors import UsageError


def pay(order, part=1):
    pass


def key_of(template, *args, **kwargs):
    return Keying("pay", pay, template).call(args, kwargs).key


@pytest.mark.parametrize("order", [17, "17", 17.0, Decimal("17.00"), Enum("Order", {"FIRST": 17}).FIRST])
def test_one_order_has_one_key_however_it_is_given(order):
    assert (
        key_of("pay/{order}/{part}", order) == key_of("pay/{order}/{part}", part=1, order=order) == "pay/17/1"
    )


@pytest.mark.parametrize(
    ("template", "order", "key"),
    [
        ("pay/{order.id}", SimpleNamespace(id=3), "pay/3"),
        ("pay/{order[id]}", {"id": "a/b"}, "pay/a/b"),
        ("pay/{order}/{part}", "a/b", "pay/a%2Fb/1"),
        ("{{{order:%Y}}}", date(2031, 5, 1), "{2031}"),
        ("{order}", UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ("launch", None, "launch"),
        (lambda order: f"pay/{min(order)}", {3, 2}, "pay/2"),
    ],
)
def test_keys(template, order, key):
    assert key_of(template, order) == key


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.tuples(*[st.text("/%2F", min_size=1, max_size=3)] * 2), min_size=20))
def test_different_values_never_share_a_key(pairs):
    pairs |= {("/", "//"), ("//", "/"), ("%2F", "//")}
    assert len({key_of("{order}/{part}", *pair) for pair in pairs}) == len(pairs)


def test_a_function_of_keywords_is_keyed_by_them():
    keying = Keying("pay", lambda **arguments: None, "pay/{order}")
    assert keying.call((), {"order": 17}).key == "pay/17"
    with pytest.raises(UsageError, match="there is no 'order'"):
        keying.call((), {"id": 17})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "pay/{ordre}"}, "asks for `ordre`.*order"),
        ({"key": "pay/{}"}, "asks for ``"),
        ({"key": "pay/{order"}, "reads like"),
        ({"key": "{order}{part}"}, "tell them apart"),
        ({"key": ""}, "reads like"),
        ({"key": ["pay/{order}"]}, "reads like"),
        ({"key": lambda id: id}, "asks for `id`"),
        ({"key": "pay", "read_only": True}, "no effect"),
        ({"key": "pay", "refusals": "Declined"}, "exception class"),
        ({"refusals": KeyError}, "needs `key=`"),
    ],
)
def test_a_wrong_declaration_offers_nothing(options, message):
    runtime = Runtime()
    with pytest.raises(UsageError, match=message):
        runtime.tools.offer("pay", pay, **options)
    assert not runtime.tools.offered()


@pytest.mark.parametrize("level", ["L4", "gated"])
@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((None,), "names nothing"),
        (("",), "names nothing"),
        (({"id": 1},), "names nothing"),
        ((object(),), "names nothing"),
        (("x" * 600,), "512 characters"),
        ((), "does not fit"),
    ],
)
def test_a_call_with_no_key_is_not_made(level, args, message):
    runtime, calls = Runtime(level), []
    runtime.tools.offer("pay", lambda order: calls.append(order), key="pay/{order}")
    with pytest.raises(UsageError, match=message):
        runtime.run("agent", lambda tx: tx.call("pay", *args))
    assert calls == runtime.unfinished_effects() == []
