"""Operations that work starts inside itself."""

import asyncio

from latticework import Runtime, Unrepeatable


def test_a_task_that_outlives_its_run_does_not_repeat_the_effect_of_another_attempt():
    runtime, sent, tasks = Runtime(), [], []
    runtime.tools.offer("send", sent.append)

    async def main():
        ended = asyncio.Event()

        async def later():
            await ended.wait()
            await runtime.arun("child", lambda tx: tx.acall("send", "child"))

        async def work(tx):
            tx.read("n")
            tasks.append(asyncio.create_task(later()))
            if tx.attempt == 1:
                await runtime.arun("other", lambda other: other.write("n", 1))

        await runtime.arun("parent", work)
        ended.set()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        await runtime.arun("caller", lambda tx: tx.acall("send", "caller"))
        return outcomes

    assert [type(each) for each in asyncio.run(main())] == [type(None), Unrepeatable]
    assert sent == ["child", "caller"]
