import asyncio
import threading
from types import SimpleNamespace

import pytest

from fashionsim.server import workers


@pytest.mark.parametrize(
    ("cpu", "elapsed", "inline"),
    [(0.001, 0.001, True), (0.001, 0.02, True), (0.01, 0.01, False), (0.001, 1.0, False)],
    ids=["quick", "kept waiting for a core", "laboured", "blocked"],
)
def test_only_slow_work_keeps_getting_a_thread(monkeypatch, cpu, elapsed, inline):
    now = {"cpu": 0.0, "wall": 0.0}
    clocks = SimpleNamespace(thread_time=lambda: now["cpu"], perf_counter=lambda: now["wall"])
    monkeypatch.setattr(workers, "time", clocks)

    def work():
        now.update(cpu=now["cpu"] + cpu, wall=now["wall"] + elapsed)
        return threading.get_ident()

    async def ran_inline():
        crew = workers.Workers()
        threads = [await crew.inline_if_quick("jar", "step", work) for _ in range(4)]
        crew.close()
        return [thread == threading.get_ident() for thread in threads]

    assert asyncio.run(ran_inline()) == [False, inline, inline, inline]
