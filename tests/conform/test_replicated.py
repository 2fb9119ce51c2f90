"""What the lock-step obligations do not reach: values, and bad input."""

import pytest

from latticework.runtimes.errors import Finished
from latticework.runtimes.replicated import Replicated
from latticework.spec.errors import UsageError


def test_no_caller_shares_a_value_with_the_memory():
    memory, plan = Replicated(["east"]), {"stops": ["Oslo"]}
    writer = memory.begin("a", "east")
    writer.write("plan", plan)
    plan["stops"].append("Rome")
    assert writer.read("plan") == {"stops": ["Oslo"]}
    writer.commit()
    reader = memory.begin("b", "east")
    reader.read("plan")["stops"].clear()
    assert reader.read("plan") == {"stops": ["Oslo"]}
    with pytest.raises(Finished):
        writer.commit()


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda: Replicated("east"), "a list of names"),
        (lambda: Replicated(["east"], read_from="primry"), "did you mean `primary`"),
        (lambda: Replicated(["east"]).begin("a", "eats"), "no replica `eats`"),
        (lambda: Replicated(["east"]).begin("a", "east").write("cell", {1}), "not JSON"),
    ],
)
def test_bad_input_is_named(misuse, words):
    with pytest.raises(UsageError, match=words):
        misuse()
