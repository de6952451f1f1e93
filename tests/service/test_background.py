import asyncio
import contextlib
import threading

import pytest

from tests.service import rig
from toolwear.errors import TooLargeError
from toolwear.store.errors import UnavailableError
from toolwear_services import background
from toolwear_services.background import Background, Probe
from toolwear_services.runtime import WRITERS, Runtime


def test_a_job_runs_again_after_any_exception(caplog):
    errors, done = [KeyError("unforeseen"), UnavailableError("It is down.")], threading.Event()

    def job():
        if errors:
            raise errors.pop()
        done.set()

    jobs = Background()
    jobs.repeat("sweep", job, every_s=0.001)
    assert done.wait(60)
    jobs.stop()
    assert "The sweep waits. It is down." in caplog.text and "unforeseen" in caplog.text


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(background, "time", clock := Clock())
    return clock


@pytest.mark.parametrize(
    ("error", "takes_s", "stalls"), [(UnavailableError, 5, True), (UnavailableError, 0, False), (KeyError, 0, False)]
)
def test_only_a_part_that_keeps_silent_holds_up_other_calls(clock, error, takes_s, stalls):
    def ping():
        clock.now += takes_s
        raise error

    probe = Probe("featurizer service", ping)
    with contextlib.suppress(KeyError):
        probe.ask()
    clock.now += 60
    with pytest.raises(UnavailableError) if stalls else contextlib.nullcontext():
        probe.raise_if_stalled()


def test_large_passes_take_turns_and_hold_up_no_small_one(tmp_path):
    expanded, release = [], threading.Event()

    def large(limit_bytes):
        if limit_bytes < max(WRITERS):
            raise TooLargeError("It expands too far.")
        expanded.append(limit_bytes)
        assert release.wait(60)

    async def post(runtime):
        sizes = [1000, 62 * 2**20] * 20
        waiting = asyncio.gather(*(runtime.write_pass(large, size) for size in sizes))
        await asyncio.to_thread(rig.until, lambda: expanded, "a large pass")
        assert await runtime.write_pass(lambda _: len(expanded), 1000) == 1
        release.set()
        await waiting

    with rig.Plant(tmp_path, {}).store() as store:
        asyncio.run(post(Runtime(store, [])))
    assert len(expanded) == 40
