"""What every batch engine promises, whatever its rules. `--task NAME` runs it on one of your own."""

import dataclasses
import json
import os
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import fashionsim
from fashionsim import InputError, InvalidAction, NoEpisode, Snapshot, make_batch
from fashionsim.core.tasks import NUMERIC
from fashionsim.history.loader import load_scenario
from fashionsim.kernels.runtime.kit import range_of
from fashionsim.kernels.runtime.layout import declared

# A history has a future of its own only where deliveries are uncertain. With few dates to train on, each
# batch has few forecasts to fit.
TASKS = [
    "kirana",
    "fashion",
    "expert",
    load_scenario("supermarket", horizon=12, lead_spread=1, reliability=0.8, test_from="2017-02-20"),
]


def started(task, num_envs=5, seed=0, **options):
    sim = make_batch(task, num_envs=num_envs, seed=seed, **options)
    sim.reset()
    return sim


def length(sim):
    return sim.tasks[0].max_steps


def first_field(sim):
    """Of the action. In our engines it is an amount for each product, such as an order."""
    return sim.rules.layout.action._fields[0]


def is_ours(sim):
    return sim.rules.engine in NUMERIC


def by_env(array):
    return array.reshape(len(array), -1)


def legal(sim, name, levels):
    """Entries for one of the action's arrays, from levels between 0 and 5."""
    if is_ours(sim):
        return np.asarray(levels)
    array = declared(sim.rules.layout.action)[name]
    low, high = range_of(array)
    entries = low + min(high - low, 100) * np.asarray(levels) / 10
    return (entries if array.dtype.kind == "f" else np.ceil(entries)).astype(array.dtype)


def illegal(sim, name):
    """Entries that one of the action's arrays can hold, but that a step refuses."""
    array = declared(sim.rules.layout.action)[name]
    if array.dtype.kind not in "if":
        return []
    if is_ours(sim):
        outside = [-2] + [1e30] * (array.dtype.kind == "f") + [4] * (name == "seller")
    else:
        outside = [array.low - max(1, abs(array.low)), array.high + max(1, abs(array.high))]
    if array.dtype.kind == "f":
        outside += [np.nan, np.inf, -np.inf]
    else:
        outside = [each for each in outside if np.iinfo(array.dtype).min <= each <= np.iinfo(array.dtype).max]
    return [each for each in outside if each != array.default]


def busy_action(sim):
    """A little of everything in turn, the same in every env that is as far into its episode."""
    action, envs, steps = sim.empty_action(), np.arange(sim.num_envs), sim.steps_taken
    if not is_ours(sim):
        for name, array in action.items():
            by_env(array)[:] = legal(sim, name, 1 + (steps[:, None] + np.arange(array[0].size)) % 3)
        return action
    pricing, products = steps % 4 == 3, steps % min(4, len(sim.products))
    action[first_field(sim)][envs, products] = np.where(pricing, 0, 1 + steps % 3)
    if "price" in action:
        action.price.reshape(sim.num_envs, -1)[pricing, 0] = 14
    if "seller" in action:
        action.seller[:] = 3  # whose deliveries vary most
        action.order_quantity[:, 4:12] = 2
    return action


def flatten(result):
    """All that a step returns, as a row for each env."""
    obs, reward, done, info = result
    final_obs = np.where(done[:, None], info["final_obs"], 0)
    return np.column_stack(
        [obs, reward, done, final_obs, *(info[k] for k in sorted(info) if k != "final_obs")]
    )


def trace(sim, steps=6):
    """(envs, steps, columns)."""
    return np.stack([flatten(sim.step(busy_action(sim))) for _ in range(steps)], axis=1)


def same(first, second):
    """To the bit."""
    return first.shape == second.shape and first.tobytes() == second.tobytes()


def same_totals(first, second):
    return first.keys() == second.keys() and all(same(first[name], second[name]) for name in first)


def same_state(first, second):
    return all(np.array_equal(array, second.arrays[name]) for name, array in first.arrays.items())


class TestSeeds:
    def test_shapes_and_names(self, task):
        sim = make_batch(task, num_envs=3, seed=0)
        assert sim.reset().shape == (3, len(set(sim.feature_names)))
        obs, reward, done, info = sim.step(sim.empty_action())
        assert (obs.dtype, reward.shape, done.dtype) == (np.float32, (3,), np.bool_)
        assert {"return", "steps", "profit", "ignored", "final_obs"} <= info.keys()
        assert sum(view.size for view in sim.split(obs)) == obs.size
        assert all(np.shares_memory(view, obs) for view in sim.split(obs) if view.size)
        assert not any(array.flags.writeable for array in sim.params)

    def test_results_do_not_depend_on_threads_or_batch_size(self, task):
        sim = started(task, 67, seed=100, threads=1)
        steps = length(sim) + 3
        whole = trace(sim, steps)
        assert len({row.tobytes() for row in whole}) == 67
        for threads in (2, 5, None):
            assert same(trace(started(task, 67, seed=100, threads=threads), steps), whole)
        for first, count in [(0, 1), (66, 1), (9, 17)]:
            assert same(trace(started(task, count, seed=100 + first), steps), whole[first : first + count])
        assert same(trace(started(task, 3, seed=[140, 103, 140]), steps), whole[[40, 3, 40]])

    def test_env_i_is_the_typed_environment_with_seed_s_plus_i(self, task):
        sim, env = started(task, 4, seed=50, autoreset=False), fashionsim.make(task)
        observation = env.reset(seed=52)
        for _ in range(2):
            assert observation == sim.observe(2)
            play, act, action = env.player("heuristic"), sim.policy("heuristic")(sim), sim.empty_action()
            while not observation.done:
                action.clear()
                act(sim.current_obs(), action)
                _, reward, done, _ = sim.step(action)
                observation = env.step(play(observation))
                assert (observation.reward, observation.done) == (reward[2], done[2])
                assert observation == sim.observe(2)
            sim.reset()
            observation = env.reset()

    def test_reset_starts_the_next_episode_unless_it_is_given_a_seed(self, task):
        sim = started(task, seed=7)
        first = trace(sim)
        sim.reset()
        assert not same(trace(sim), first)
        sim.reset(seed=7)
        assert same(trace(sim), first)

    @pytest.mark.parametrize("seed", [-1, 2**63 - 1, 1.5, True, "7", [1], [1, -1], [0.5, 1]])
    def test_bad_seeds_are_refused(self, task, seed):
        with pytest.raises(InputError, match="seed"):
            make_batch(task, num_envs=2, seed=seed)


class TestEndings:
    def test_a_finished_episode_restarts_within_the_step(self, task):
        sim, frozen = started(task), started(task, autoreset=False)
        rewards, steps = 0, 0
        for _ in range(length(sim)):
            obs, reward, done, info = sim.step(sim.empty_action())
            last, *_ = frozen.step(frozen.empty_action())
            rewards, steps = rewards + reward, steps + 1
            if done.any():
                break
        assert done.any()
        assert same(info["final_obs"][done], last[done])
        # Products in tiles are summed in another order.
        assert (
            np.allclose(info["return"], rewards, 1e-12) if sim.sizes.width else same(info["return"], rewards)
        )
        assert (info["steps"] == steps).all()
        assert same_totals(frozen.totals(), {name: info[name] for name in frozen.totals()})
        assert same(obs, frozen.reset(mask=done))
        assert same(trace(sim, 2), trace(frozen, 2))

    def test_without_autoreset_an_env_stays_frozen_until_its_mask(self, task):
        sim = started(task, autoreset=False)
        trace(sim, length(sim))
        saved, last, totals = sim.snapshot(), sim.current_obs(), sim.totals()
        obs, reward, done, info = sim.step(busy_action(sim))
        assert same(obs, last)
        assert (done.all(), reward.any(), info["ignored"].any()) == (True, False, False)
        assert same_state(saved, sim.snapshot())
        assert same_totals(totals, sim.totals())

        mask = np.array([True, False, False, True, False])
        fresh = started(task, seed=30)
        obs = sim.reset(seed=30, mask=mask)
        assert same(obs[mask], fresh.current_obs()[mask])
        assert same(obs[~mask], last[~mask])
        assert same(trace(sim, 3)[mask], trace(fresh, 3)[mask])
        assert (sim.done == ~mask).all()

    def test_nothing_of_one_episode_leaks_into_the_next(self, task):
        used = started(task, seed=1)
        used.rollout("random")
        used.reset(seed=9)
        assert same(trace(used, length(used)), trace(started(task, seed=9), length(used)))

    @pytest.mark.parametrize("mask", [[True], [0, 1], True])
    def test_a_mask_is_one_boolean_for_each_env(self, task, mask):
        with pytest.raises(ValueError, match="mask"):
            started(task, 2).reset(mask=mask)

    def test_a_batch_must_be_reset_first(self, task):
        sim = make_batch(task, num_envs=2)
        for call in (lambda: sim.step({}), sim.snapshot, lambda: sim.fork([0]), lambda: sim.observe(0)):
            with pytest.raises(NoEpisode, match="reset"):
                call()


class TestSnapshots:
    def test_restoring_replays_exactly_in_memory_and_from_disk(self, task, tmp_path):
        sim = started(task)
        trace(sim, 4)
        saved, obs, view = sim.snapshot(), sim.current_obs(), sim.observe(3)
        future = trace(sim, length(sim))
        saved.save(tmp_path / "saved")
        stranger = make_batch(task, num_envs=5, seed=99, threads=2)
        for batch, snapshot in [(sim, saved), (sim, saved), (stranger, Snapshot.load(tmp_path / "saved"))]:
            assert same(batch.restore(snapshot), obs)
            assert batch.observe(3) == view
            assert same(trace(batch, length(sim)), future)

    def test_the_file_has_a_version_and_no_pickle(self, task, tmp_path):
        path = tmp_path / "saved.npz"
        started(task).snapshot().save(path)
        with np.load(path, allow_pickle=False) as archive:
            members = dict(archive)
        header = json.loads(str(members["header"]))
        assert header["version"] == 3

        np.savez(path, **members | {"header": np.array(json.dumps(header | {"version": 4}))})
        with pytest.raises(InputError, match="format 4"):
            Snapshot.load(path)
        np.savez(path, **members | {"clock": np.array([{"pickled": True}])})
        with pytest.raises(InputError, match="not a fashionsim snapshot"):
            Snapshot.load(path)

    def test_damaged_and_foreign_files_are_refused(self, task, tmp_path):
        path = tmp_path / "saved.npz"
        np.savez(path, weights=np.zeros(3))
        other_arrays = path.read_bytes()
        started(task).snapshot().save(path)
        whole = path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            inside = archive.getinfo("clock.npy").header_offset + archive.getinfo("clock.npy").file_size
        flipped = whole[:inside] + bytes([whole[inside] ^ 1]) + whole[inside + 1 :]
        for content in (b"", b"day,bank\n1,2\n", whole[: len(whole) // 2], flipped, other_arrays):
            path.write_bytes(content)
            with pytest.raises(InputError, match=r"saved\.npz is not a fashionsim snapshot"):
                Snapshot.load(path)

    def test_a_snapshot_of_something_else_is_refused_and_changes_nothing(self, task):
        sim = started(task)
        own = sim.snapshot()
        foreign = [started(other).snapshot() for other in TASKS if other != task]
        foreign += [started(task, 4).snapshot(), started(fashionsim.vary(task, 1)).snapshot()]
        for name, array in own.arrays.items():
            rest = {other: kept for other, kept in own.arrays.items() if other != name}
            for arrays in (rest, rest | {name: array[1:]}, rest | {name: array[..., None]}):
                foreign.append(dataclasses.replace(own, arrays=arrays))
        for snapshot in foreign:
            with pytest.raises(InputError, match="snapshot"):
                sim.restore(snapshot)
        assert same_state(own, sim.snapshot())

    def test_a_snapshot_holds_nothing_that_can_be_worked_out(self, task):
        sim = started(task)
        for name, array in declared(sim.rules.layout.state).items():
            saved = sim.snapshot().arrays.get(name)
            assert saved is None if array.derived else saved.shape[1:] == array.shape(sim.sizes.lengths)


class TestForks:
    def test_without_a_seed_copies_get_their_originals_random_draws(self, task):
        sim = started(task)
        trace(sim, 3)
        saved, twins = sim.snapshot(), sim.fork([4, 1, 1])
        assert twins.observe(0) == sim.observe(4)
        future = trace(twins, length(sim))
        assert same_state(saved, sim.snapshot())
        assert same(future, trace(sim, length(sim))[[4, 1, 1]])

    def test_with_a_seed_they_share_a_past_and_draw_a_fresh_future(self, task):
        sim = started(task)
        trace(sim, 3)
        twins = sim.fork([2] * 3, seed=[2, 8, 2])
        assert same(twins.current_obs(), sim.current_obs()[[2] * 3])
        assert twins.observe(1) == sim.observe(2)
        counted = trace(sim.fork([2] * 2, seed=7))
        first, second, third = trace(twins)
        assert same(first, third)
        assert same(second, counted[1])
        assert not same(first, second)
        assert not same(first, trace(sim)[2])  # though 2 is that env's own seed

    @pytest.mark.parametrize("envs", [[], [5], [-6], [0.5], [[0]], [True]])
    def test_envs_that_do_not_exist_are_refused(self, task, envs):
        with pytest.raises(ValueError, match="env"):
            started(task).fork(envs)


class TestBuffers:
    def test_what_a_step_returns_survives_later_steps(self, task):
        sim = started(task)
        results, copies = [], []
        for _ in range(2 * length(sim)):
            results.append(sim.step(busy_action(sim)))
            copies.append(flatten(results[-1]))
        assert all(same(flatten(result), copy) for result, copy in zip(results, copies, strict=True))

    def test_a_step_leaves_the_action_as_it_was(self, task):
        sim = started(task)
        action, twin = busy_action(sim), busy_action(sim)
        sim.step(action)
        assert all(same(action[name], twin[name]) for name in action)

    def test_reused_buffers_are_wholly_overwritten(self, task):
        sim, plain = started(task, copy=False), started(task)
        first = None
        for _ in range(length(sim) + 2):
            obs, reward, done, info = result = sim.step(busy_action(sim))
            assert same(flatten(result), flatten(plain.step(busy_action(plain))))
            assert np.isfinite(flatten(result)).all()
            first = obs if first is None else first
            assert np.shares_memory(obs, first)
            for buffer in (obs, reward, done, *info.values()):
                buffer[...] = np.nan if buffer.dtype.kind == "f" else 77

    def test_a_batch_too_large_for_memory_is_refused(self, task):
        with pytest.raises(InputError, match="GiB"):
            make_batch(task, num_envs=2**31 - 1)

    @pytest.mark.parametrize("option", ["num_envs", "threads"])
    @pytest.mark.parametrize("value", [0, -1, 1.5, True, 10**12])
    def test_counts_are_positive_whole_numbers(self, task, option, value):
        with pytest.raises(InputError, match=option):
            make_batch(task, **{option: value})


class TestScenarios:
    def test_each_env_plays_as_it_would_in_a_batch_of_its_own_scenario(self, task):
        tasks = [task, fashionsim.vary(task, 1), fashionsim.vary(task, 2)]
        sim = started(tasks, 7, seed=20, threads=2)
        assert sim.scenario_index.tolist() == [0, 1, 2, 0, 1, 2, 0]
        assert all(len(array) == 3 for array in sim.params)
        assert sim.fork([5, 3]).scenario_index.tolist() == [2, 0]
        profits = sim.fork(range(7)).rollout("heuristic")["profit"]
        mixed = trace(sim, length(sim) + 2)
        for index, each in enumerate(tasks):
            alone = started(each, 7, seed=20)
            assert same(alone.fork(range(7)).rollout("heuristic")["profit"][index::3], profits[index::3])
            whole = trace(alone, length(sim) + 2)
            assert [same(*pair) for pair in zip(whole, mixed, strict=True)] == [
                env % 3 == index for env in range(7)
            ]

    def test_tasks_of_different_shapes_do_not_mix(self, task):
        with pytest.raises(InputError):
            make_batch([task, "easy" if task == "expert" else {"kirana": "fashion"}.get(task, "kirana")], 2)


class TestMalformedActions:
    def test_a_bad_entry_names_its_field_and_env_and_changes_nothing(self, task):
        sim, untouched = started(task, 70, threads=2), started(task, 70)
        saved = sim.snapshot()
        for name, array in sim.empty_action().items():
            if not array.size:
                continue
            for value in illegal(sim, name):
                for column in (0, -1):
                    action = busy_action(sim)
                    by_env(action[name])[66, column] = value
                    with pytest.raises(ValueError, match=rf"{name} of env 66\b"):
                        sim.step(action)
        assert same_state(saved, sim.snapshot())
        assert same(trace(sim), trace(untouched))

    def test_a_dict_of_arrays_is_checked_before_it_is_cast(self, task):
        sim = started(task)
        saved = sim.snapshot()
        for name, array in sim.empty_action().items():
            for wrong in (array[1:], array[0], array.astype(str)):
                with pytest.raises(ValueError, match=name):
                    sim.step({name: wrong})
            for value in (np.nan, -1e300, 1e300, *illegal(sim, name)) if array.size else ():
                values = array.astype(np.float64)
                values[3] = value
                with pytest.raises(ValueError, match=rf"{name} of env 3\b"):
                    sim.step({name: values})
        with pytest.raises(ValueError, match=f"did you mean '{first_field(sim)}'"):
            sim.step({f"{first_field(sim)}s": 0})
        assert same_state(saved, sim.snapshot())

    def test_a_dict_of_lists_steps_like_the_action(self, task):
        sim = started(task)
        twin, action = sim.fork(range(5)), busy_action(sim)
        as_lists = {name: array.tolist() for name, array in action.items()}
        assert same(flatten(sim.step(action)), flatten(twin.step(as_lists)))

    def test_another_batchs_action_is_refused(self, task):
        sim = started(task)
        others = [make_batch(task, 4), *(make_batch(other, 5) for other in TASKS if other != task)]
        for action in (None, np.zeros((5, 3)), *(other.empty_action() for other in others)):
            with pytest.raises(InvalidAction):
                sim.step(action)


class TestConcurrency:
    def test_two_python_threads_step_separate_batches(self, task):
        def play(seed):
            return trace(started(task, 16, seed=seed, threads=2), 25)

        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(play, [0, 1000]))
        assert same(together[0], play(0))
        assert same(together[1], play(1000))

    @pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this system")
    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
    def test_a_forked_process_steps_on(self, task):
        sim = started(task, 64, threads=3)
        trace(sim, 2)  # the pool's threads are running, and the child inherits none
        expected = trace(sim.fork(range(64)))
        child = os.fork()
        if child == 0:
            status = 1
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)
                status = 0 if same(trace(sim), expected) else 2
            finally:
                os._exit(status)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
        assert same(trace(sim), expected)


@numba.njit
def order_in_turn(obs, params, action, memory, draws):
    memory[0] += 1
    action[0].flat[int(memory[0]) % action[0].size] = memory[1 + int(obs.day) % 2]


@numba.njit
def order_by_weights(obs, params, action, memory, draws, weights):
    action[0].flat[0] = weights[int(obs.day) % 3]


def amounts_in_turn(sim):
    """Each env's, for even and for odd days."""
    return legal(sim, first_field(sim), np.arange(sim.num_envs)[:, None] + [0, 1])


def order_in_turn_with_numpy(sim):
    def act(obs, action):
        entries, envs = by_env(action[first_field(sim)]), np.arange(sim.num_envs)
        columns = (sim.steps_taken + 1) % entries.shape[1]
        entries[envs, columns] = amounts_in_turn(sim)[envs, sim.split(obs).day.astype(int) % 2]

    return act


class TestRollouts:
    @pytest.mark.parametrize("policy", ["pass", "random", "heuristic"])
    def test_a_rollout_equals_stepping_the_same_policy(self, task, policy):
        fused, stepped = started(task, 9, threads=2), started(task, 9, autoreset=False)
        act, action = stepped.policy(policy)(stepped), stepped.empty_action()
        while not stepped.done.all():
            action.clear()
            act(stepped.current_obs(), action)
            stepped.step(action)
        assert same_totals(fused.rollout(policy), stepped.totals())
        assert same(fused.current_obs(), stepped.current_obs())
        assert fused.observe(8) == stepped.observe(8)

    def test_a_rollout_can_stop_and_resume(self, task):
        sim = started(task)
        assert (sim.rollout("random", steps=1)["steps"] == 1).all()
        assert same_totals(sim.rollout("random"), started(task).rollout("random"))

    def test_a_users_compiled_row_policy_plays_like_its_numpy_twin(self, task):
        sim = started(task)
        policy = fashionsim.RowPolicy(order_in_turn, lambda sim: [(0, *two) for two in amounts_in_turn(sim)])
        totals = sim.rollout(policy)
        assert same_totals(totals, started(task).rollout(order_in_turn_with_numpy))
        if is_ours(sim):  # elsewhere, the first array may do nothing on its own
            assert not same_totals(totals, started(task).rollout("pass"))

        for value in illegal(sim, first_field(sim))[:1]:
            with pytest.raises(ValueError, match=f"{first_field(sim)} of env 0"):
                started(task).rollout(fashionsim.RowPolicy(order_in_turn, (0, value, value)))

    def test_weights_are_shared_by_all_envs(self, task):
        sim = started(task)
        table = legal(sim, first_field(sim), [3, 0, 1])

        def order_by_table(sim):
            def act(obs, action):
                by_env(action[first_field(sim)])[:, 0] = table[sim.split(obs).day.astype(int) % 3]

            return act

        policy = fashionsim.RowPolicy(order_by_weights, weights=table)
        assert same_totals(sim.rollout(policy), started(task).rollout(order_by_table))


class TestTyped:
    def test_a_step_needs_a_running_episode(self, task):
        env = fashionsim.make(task)
        with pytest.raises(InvalidAction, match="reset"):
            env.step(env.pass_action())
        observation = env.reset(seed=0)
        assert (observation.reward, observation.done) == (None, False)
        while not observation.done:
            observation = env.step(env.pass_action())
        state, totals = env.state, env.totals()
        with pytest.raises(InvalidAction, match="over"):
            env.step(env.pass_action())
        assert (env.state, env.totals()) == (state, totals)
        assert state.done
        assert not env.reset().done

    def test_passing_is_the_empty_batch_action(self, task):
        env, sim = fashionsim.make(task), started(task, 1, seed=4)
        env.reset(seed=4)
        sim.step(sim.empty_action())
        assert env.step(env.pass_action()) == sim.observe(0)

    def test_a_clone_gets_the_same_random_draws_on_its_own(self, task):
        env = fashionsim.make(task)
        unstarted = env.clone()
        assert env.reset(seed=4) == unstarted.reset(seed=4)
        env.step(env.example_action())
        twin, actions, seen = env.clone(), [], []
        while not env.state.done:
            actions.append(env.example_action())
            seen.append(env.step(actions[-1]))
        assert twin.state.step_count == 1
        assert [twin.step(action.model_dump()) for action in actions] == seen
        assert twin.reset() == env.reset()
        assert unstarted.state.step_count == 0

    def test_observations_survive_json_and_later_steps(self, task):
        env = fashionsim.make(task)
        env.reset(seed=0)
        observation = env.step(env.example_action())
        text = observation.model_dump_json()
        env.step(env.example_action())
        assert env.observation_type.model_validate_json(text) == observation

    @pytest.mark.parametrize("action", [None, "pass", [1], {"no_such_field": 1}])
    def test_what_is_not_an_action_is_rejected(self, task, action):
        env = fashionsim.make(task)
        env.reset(seed=0)
        twin = env.clone()
        with pytest.raises(InvalidAction):
            env.step(action)
        assert env.step(env.pass_action()) == twin.step(twin.pass_action())
