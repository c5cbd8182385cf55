"""A play does what its name says, on any batch."""

import dataclasses
import pickle

import numpy as np
import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.cli import main
from fashionsim.evaluation.probe.plays import Play
from fashionsim.history.loader import load_scenario
from fashionsim.policies.conventions import start


def actions(task, policy, seed=3, **settings):
    """Each array over one episode, and how many entries the rules skipped."""
    sim = fashionsim.make_batch(task, 1, seed, autoreset=False, **settings)
    obs, action, taken, skipped = sim.reset(), sim.empty_action(), [], 0
    act = start(pickle.loads(pickle.dumps(sim.policy(policy))) if ":" in policy else sim.policy(policy), sim)
    while not sim.done.all():
        act(obs, action)
        taken.append({name: entries[0].copy() for name, entries in action.items()})
        obs, _, _, info = sim.step(action)
        skipped += info["ignored"][0]
    return {name: np.array([step[name] for step in taken]) for name in action}, skipped


@pytest.mark.parametrize(
    "name",
    [
        "probe:only=24:units=1000000000:credit=1",
        "probe:bait=3:steady=0.25:price@ceiling/nothing:seller@fastest",
        "probe:replay=7:of=minmax:7:21",
        "probe:times=0.8:average=32",
    ],
)
def test_a_name_stands_for_one_play(name):
    assert Play.parse(name).name == name


@pytest.mark.parametrize("task", ["kirana", "fashion", "expert", "drugstore"])
def test_the_rule_unbent_and_a_replay_on_its_own_seed_are_the_rule(task):
    rule, settings = (
        "trend" if task == "fashion" else "heuristic",
        {"split": "train"} if "drug" in task else {},
    )
    table = fashionsim.compare(task, [rule, "probe:times=1", "probe:replay=4"], 2, seed=4, **settings)
    ruled, unbent, replayed = (result.figures["profit"] for result in table.results.values())
    assert unbent == pytest.approx(ruled, rel=2e-3)
    assert replayed[0] == pytest.approx(ruled[0], rel=1e-9)
    assert replayed[1] != ruled[1]


def test_a_replay_is_of_each_shop_whatever_the_batch():
    shops = [fashionsim.vary("hard", seed) for seed in range(3)]
    plays = ["probe:replay=1", "probe:steady=2", "probe:average=3"]
    together = fashionsim.compare(shops, plays, 3, seed=10)["profit"]
    for at, shop in enumerate(shops):
        alone = fashionsim.compare(shop, plays, 1, seed=10 + at)["profit"]
        assert (together[at::3] == alone).all()


def test_an_average_plan_buys_the_mean_of_the_rules_episodes_to_the_nearest_case():
    def bought(policy, seeds):
        sim = fashionsim.make_batch("supermarket", len(seeds), seeds, autoreset=False, horizon=10)
        obs, action, act, units = sim.reset(), sim.empty_action(), start(sim.policy(policy), sim), 0
        while not sim.done.all():
            act(obs, action)
            units += sim.ordered(action)
            obs = sim.step(action)[0]
        return units, np.maximum(sim.params.pack[0], sim.params.minimum[0])

    ruled, case = bought("heuristic", [0, 1, 2])
    (first, second), _ = bought("probe:times=0.5:average=3", [7, 8])
    assert (first == second).all()
    assert (np.abs(first - 0.5 * ruled.mean(axis=0)) <= case).all()
    assert first.sum() == pytest.approx(0.5 * ruled.mean(axis=0).sum(), rel=0.1)


@pytest.mark.parametrize("play", ["probe:replay=0", "probe:steady=2", "probe:average=2"])
def test_a_play_on_a_historys_test_knows_nothing_of_its_sales(play):
    shop = load_scenario("drugstore", split="test")
    other = dataclasses.replace(shop, sales=shop.sales.copy(), demand=shop.demand.copy())
    other.sales[shop.test_start :] += 5
    other.demand[shop.test_start :] += 5
    orders, others = (actions(each, play)[0]["order_quantity"] for each in (shop, other))
    assert orders.any()
    assert (orders == others).all()


def test_orders_are_bent_as_named():
    def orders(policy):
        return actions("drugstore", policy, horizon=28, order_every=1)[0]["order_quantity"]

    rule, only, hoard = orders("heuristic"), orders("probe:only=5:units=9"), orders("probe:steady=10:last=2")
    assert (only[:, 5] == 9).all()
    assert only.sum() == 9 * 28
    assert (hoard[:-2] == rule[:-2]).all()
    assert (hoard[-2] > rule[-2]).all()
    assert (orders("probe:steady=2:until=1").sum(axis=1) > 0).tolist() == [True] + [False] * 27
    assert (orders("probe:bait=5:units=1").sum(axis=0) == 28 * (np.arange(200) != 5)).all()


def test_an_order_waits_for_the_order_day():
    for seed in range(3):
        orders = actions("drugstore", "probe:only=0:units=1", seed, horizon=21)[0]["order_quantity"][:, 0]
        first, second, third = np.flatnonzero(orders)
        assert (orders[first], orders[second], third - second) == (first + 1, 7, 7)


def test_a_play_keeps_to_one_action_a_day_and_to_its_cash_unless_on_credit():
    taken, skipped = actions("hard", "probe:times=4:price@highest:promotion@highest")
    assert not skipped
    assert np.count_nonzero(taken["price"]) == 6
    assert taken["promotion"].any()
    assert taken["order_quantity"].any()
    table = fashionsim.compare("kirana", ["probe:units=900", "probe:units=900:credit=1"], 2)
    assert table["bankrupt"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("task", "name", "cause"),
    [
        ("easy", "probe:onyl=1", "did you mean 'only'"),
        ("easy", "probe:", "has no part"),
        ("easy", "probe:only=1", "go from 0 to 0"),
        ("easy", "probe:only=-1", "whole number from 0"),
        ("easy", "probe:times=nan", "number from 0"),
        ("easy", "probe:times=1:times=2", "twice"),
        ("easy", "probe:times=1:units=2", "only one of"),
        ("easy", "probe:replay=1:times=2", "and no more"),
        ("easy", "probe:replay=1:of=os:getcwd", "task's own policies"),
        ("easy", "probe:price@lowest:price@highest", "gives price twice"),
        ("easy", "probe:credit=7", "from 0 to 1,"),
        ("easy", "probe:average=0", "from 1 to 256"),
        ("easy", "probe:average=2:until=1", "goes only with"),
        ("easy", "probe:on=0:times=2", "give only="),
        ("easy", "probe:buys=", "takes order_quantity"),
        ("easy", "probe:price@top", "it has price@lowest"),
        ("easy", "probe:cash@rule", "it has price@lowest"),
        ("easy", "probe:price@lowest/highest", "name it with"),
        ("easy", "probe:buys=price", "takes order_quantity"),
        ("kirana", "probe:on=0:activate@rule/highest", "does not go by product"),
        ("product_listing_qa", "probe:until=0", "batch engine"),
    ],
)
def test_a_wrong_name_is_refused_with_its_cause(task, name, cause):
    with pytest.raises(InputError, match=cause):
        fashionsim.compare(task, [name], 1)


def test_a_play_that_does_not_fit_the_task_leaves_no_transcript(tmp_path, capsys):
    assert main(["agent", "easy", "--policy", "probe:only=5", "--transcripts", str(tmp_path)]) == 2
    assert "no product 5" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_function_in_the_users_own_probe_module_is_still_theirs(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text("def idle(sim):\n    return lambda obs, action: None\n")
    monkeypatch.syspath_prepend(tmp_path)
    table = fashionsim.compare("easy", ["pass", "probe:idle"], 2)
    assert table.difference("probe:idle", "pass").metrics["profit"].mean == 0
