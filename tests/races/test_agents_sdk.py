"""Another framework, through `shared`."""

import asyncio

import pytest

from latticework import assert_race_free, find_races, shared

agents = pytest.importorskip("agents")
testing = pytest.importorskip("agents.testing")


def awarding(kind, locked=False, runs=2, calls=1):
    async def scenario():
        points, lock = shared({"u1": 0}), asyncio.Lock()

        def award() -> str:
            """Give the user a point."""
            points["u1"] += 1
            return "ok"

        async def award_slowly() -> str:
            """Give the user a point."""
            async with lock if locked else asyncio.Lock():
                before = points["u1"]
                await asyncio.sleep(0.2)
                points["u1"] = before + 1
            return "ok"

        tool = agents.function_tool(award if kind == "sync" else award_slowly, name_override="award")

        def run():
            plan = [testing.function_call("award", {}, call_id=f"call {each}") for each in range(calls)]
            model = testing.ScriptedModel([plan, [testing.assistant_message("Done.")]])
            return agents.Runner.run(agents.Agent("clerk", model=model, tools=[tool]), "Award a point.")

        await asyncio.gather(*(run() for _ in range(runs)))
        assert points["u1"] == runs * calls

    return scenario


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize("shape", [{"runs": 2}, {"runs": 1, "calls": 2}])
def test_a_lost_update(kind, shape):
    report = find_races(awarding(kind, **shape))
    assert "lost-update" in report.anomalies
    assert "award" in str(report).splitlines()[2]
    assert find_races(awarding(kind, **shape), replay=report.schedule).anomalies == report.anomalies


@pytest.mark.parametrize("shape", [{"runs": 2}, {"runs": 1, "calls": 2}])
def test_with_a_lock(shape):
    assert_race_free(awarding("async", locked=True, **shape))
