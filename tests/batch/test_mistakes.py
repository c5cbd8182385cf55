"""Slips that would otherwise corrupt memory or give a wrong result in silence."""

import pickle
import threading

import pytest

import fashionsim
from fashionsim.batch.threads import parallel_for


@pytest.fixture(params=["kirana", "expert"])
def sim(request):
    batch = fashionsim.make_batch(request.param, 3)
    batch.reset()
    return batch


def test_a_batch_unpickled_from_read_only_buffers_leaves_them_alone(sim):
    buffers = []
    pickled = pickle.dumps(sim, 5, buffer_callback=buffers.append)
    held = [bytes(buffer.raw()) for buffer in buffers]
    before = [bytearray(buffer) for buffer in held]
    obs = pickle.loads(pickled, buffers=held).step({})[0]
    assert held == before
    assert (obs == sim.step({})[0]).all()


def test_a_policy_that_returns_its_action_is_told_so(sim):
    with pytest.raises(fashionsim.InputError, match="in place"):
        sim.rollout(lambda sim: lambda obs, action: sim.empty_action())


def test_restore_takes_a_snapshot_and_begin_a_whole_episode(sim):
    with pytest.raises(fashionsim.InputError, match=r"Snapshot\.load"):
        sim.restore("saved.npz")
    with pytest.raises(fashionsim.InputError, match="episode must be"):
        sim.begin(0, episode=-1.5)


def test_an_exception_on_any_thread_reaches_the_caller_and_the_threads_work_on():
    both_started = threading.Barrier(2, timeout=60)

    def kernel(queue, fails):
        both_started.wait()
        if fails:
            raise ZeroDivisionError
        return queue[1]

    for scratches in ([True, False], [False, True]):
        with pytest.raises(ZeroDivisionError):
            parallel_for(kernel, 2, scratches)
    assert parallel_for(kernel, 2, [False, False]) == 1
