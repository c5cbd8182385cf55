import json
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import fashionsim
from fashionsim import InputError, compare
from fashionsim.evaluation import runners
from fashionsim.evaluation.compare import FIRST_SEED, Comparison
from fashionsim.evaluation.results import Result

AUDIT = "product_listing_qa"


def order_three(sim):
    def act(obs, action):
        action.order_quantity[:, 0] = 3

    return act


def play_alone(task, policy, seed):
    env = fashionsim.make(task)
    obs = env.reset(seed=seed)
    choose = env.player(policy)
    while not obs.done:
        obs = env.step(choose(obs))
    return {"steps": env.state.step_count, **env.totals()}


@pytest.fixture(scope="module")
def table():
    return compare("hard", {"idle": "pass", "mine": order_three, "stock": "heuristic"}, episodes=20)


@pytest.mark.parametrize("task", ["kirana", "hard", AUDIT])
def test_episode_k_is_the_first_episode_of_seed_plus_k(task):
    for k, row in enumerate(compare(task, ["heuristic"], episodes=3, seed=7)):
        alone = play_alone(task, "heuristic", 7 + k)
        assert row.pop("policy") == "heuristic"
        assert row == pytest.approx({"episode": k, "seed": 7 + k, **alone}, rel=1e-9)


@pytest.mark.parametrize("task", ["fashion", "hard"])
def test_results_depend_on_no_chunk_size_thread_count_or_tracing(task, monkeypatch):
    policies = ["heuristic", order_three]
    whole = compare(task, policies, episodes=23, threads=1)
    traced = compare(task, policies, episodes=23, trace=True)
    monkeypatch.setattr(runners, "_MAX_ENVS", 5)
    chunked = compare(task, policies, episodes=23, threads=3, trace=True)
    assert list(whole) == list(traced) == list(chunked)
    for name, series in traced.results["heuristic"].traces.items():
        assert np.array_equal(series, chunked.results["heuristic"].traces[name])


def test_a_list_of_tasks_is_dealt_over_the_episodes(monkeypatch):
    monkeypatch.setattr(runners, "_MAX_ENVS", 2)
    shops = [fashionsim.vary("hard", seed) for seed in range(3)]
    dealt = compare(shops, "heuristic", episodes=7, seed=0)["profit"]
    assert dealt.tolist() == [compare(shops[k % 3], "heuristic", 1, seed=k)[0]["profit"] for k in range(7)]


def test_the_table_reads_by_row_and_by_column(table):
    rows = list(table)
    assert len(table) == len(rows) == 60
    assert (table[21], table[-1]) == (rows[21], rows[-1])
    assert (rows[21]["policy"], rows[21]["episode"], rows[21]["seed"]) == ("mine", 1, FIRST_SEED + 1)
    for name in table.columns:
        assert table[name].tolist() == [row[name] for row in rows]
    with pytest.raises(KeyError, match="there are policy, episode"):
        table["proffit"]
    with pytest.raises(IndexError):
        table[60]


def test_pandas_takes_the_table(table):
    frame = pytest.importorskip("pandas").DataFrame(table)
    assert tuple(frame.columns) == table.columns
    assert frame.groupby("policy").profit.mean()["mine"] == pytest.approx(
        table.results["mine"].metrics["profit"].mean
    )


def test_differences_are_paired(table):
    from scipy import stats

    pairs = [(each.policy, each.baseline) for each in table.differences]
    assert pairs == [("mine", "idle"), ("stock", "idle"), ("stock", "mine")]
    _, mine, stock = table["profit"].reshape(3, 20)
    gap = table.difference("stock", "mine").metrics["profit"]
    assert (gap.low, gap.high) == pytest.approx(tuple(stats.ttest_rel(stock, mine).confidence_interval()))


def test_one_episode_gives_valid_json():
    found = json.loads(json.dumps(compare("easy", ["pass", "heuristic"], 1).to_json(), allow_nan=False))
    assert found["results"][0]["metrics"]["profit"]["stderr"] is None
    assert found["differences"][0]["metrics"]["profit"]["low"] is None


def test_episodes_played_elsewhere_join_a_comparison():
    built_in = compare("easy", ["heuristic"], episodes=2, seed=5).results["heuristic"]
    episodes = [play_alone("easy", "heuristic", seed) for seed in (5, 6)]
    joined = Comparison([built_in, Result.from_episodes("easy", "model", [5, 6], episodes, seconds=1.0)])
    assert joined.differences[0].metrics["profit"] == (0, 0, 0, 0)
    with pytest.raises(InputError, match="same seeds"):
        Comparison([built_in, Result.from_episodes("easy", "model", [6, 5], episodes, seconds=1.0)])


def test_traces_run_from_the_opening_to_the_final_cash():
    result = compare("hard", ["heuristic"], episodes=250, trace=True).results["heuristic"]
    cash, stock = result.traces["cash"], result.traces["stock"]
    assert cash.shape == stock.shape == (200, 22)
    assert (cash[:, 0] == 400).all() and (stock[:, 0] == 30).all()
    assert cash[:, -1] - 400 == pytest.approx(result.figures["profit"][:200], abs=1e-3)


def test_settings_reach_the_task():
    rows = compare("easy", ["heuristic"], episodes=5, reward="profit")
    assert rows["return"] == pytest.approx(rows["profit"])


def test_time_in_the_compiler_is_not_counted():
    def compiling(sim):
        with global_compiler_lock:
            time.sleep(0.2)
        return order_three(sim)

    start = time.perf_counter()
    result = compare("easy", [compiling], episodes=2).results["compiling"]
    assert 0 < result.seconds <= time.perf_counter() - start - 0.2


def test_slow_policies_and_large_tasks_play_fewer_episodes():
    kirana = runners.open_runner("kirana", None)
    assert [kirana.default_episodes(p) for p in ("heuristic", order_three, "planner")] == [
        100_000,
        10_000,
        200,
    ]
    assert runners.open_runner("kirana", None, horizon_days=3000).default_episodes("heuristic") < 10_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes must be a whole number"),
        ({"episodes": 2.5}, "episodes must be a whole number"),
        ({"episodes": 10**12}, "from 1 to 100,000,000"),
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**63 - 1, "episodes": 2}, "too large"),
        ({"policies": []}, "at least one policy"),
        ({"policies": ["pass", "pass"]}, "listed twice"),
        ({"policies": ["heuristc", "nope:f"]}, "did you mean 'heuristic'.*\n.*cannot be imported"),
        ({"policies": [lambda sim: None], "trace": True}, "must return a function"),
        ({"policies": [lambda sim: lambda obs, action: {"wait": 1}]}, "in place"),
        ({"policies": [lambda sim: lambda obs, action: {"wait": 1}], "trace": True}, "in place"),
        ({"policies": [lambda sim: lambda obs, action: sim.reset().size]}, "reset or restored the batch"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        compare("easy", **{"policies": ["pass"], "episodes": 2, **arguments})


def test_a_policys_own_exception_is_kept_as_the_cause():
    with pytest.raises(InputError, match=r"test_compare\.py, line \d+: KeyError: 'x'") as caught:
        compare("easy", {"mine": lambda sim: {}["x"]}, episodes=1)
    assert isinstance(caught.value.__cause__, KeyError)
