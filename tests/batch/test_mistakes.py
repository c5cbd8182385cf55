"""Slips that would otherwise corrupt memory or give a wrong result in silence."""

import pickle

import pytest

import fashionsim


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
