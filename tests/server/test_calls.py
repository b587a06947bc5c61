"""Calls run one at a time, and a slow one holds up no other."""

import asyncio
import threading

from memory_fts.server.calls import Calls


def test_reads_take_turns_and_a_write_passes_them(store, monkeypatch):
    monkeypatch.setattr("memory_fts.server.calls._TURN_SECONDS", 3_600)
    calls, written, order = Calls(store), threading.Event(), []

    def first():
        assert written.wait(30)
        order.append("first")

    async def main():
        reads = asyncio.gather(calls.run(first), calls.run(lambda: order.append("second")))
        await calls.run(lambda: order.append("write"), writes=True)
        await asyncio.sleep(0.05)
        written.set()
        await reads

    asyncio.run(main())
    assert order == ["write", "first", "second"]


def test_the_next_read_starts_beside_a_slow_one(store):
    calls, second_ran = Calls(store), threading.Event()

    async def main():
        return await asyncio.gather(
            calls.run(lambda: second_ran.wait(30)), calls.run(second_ran.set)
        )

    assert asyncio.run(main()) == [True, None]
