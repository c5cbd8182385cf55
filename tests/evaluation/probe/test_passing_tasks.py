"""The tasks that were made to pass, against the plays that beat their originals."""

import numpy as np
import pytest

import fashionsim
from fashionsim.core.tasks import files_of

HOARD = "probe:steady=3:last=3"


def lead(task, rule, play, episodes, **settings):
    return (
        fashionsim.compare(task, [rule, play], episodes, **settings).difference(play, rule).metrics["profit"]
    )


@pytest.mark.parametrize(
    ("task", "passing", "rule", "play", "episodes", "settings"),
    [
        ("fashion-v0", "fashion", "trend", "probe:activate@highest", 100, {}),
        ("supermarket", "supermarket-unreliable", "heuristic", HOARD, 20, {"split": "train"}),
        ("drugstore", "drugstore-unreliable", "heuristic", "probe:steady=3:last=22", 60, {"split": "train"}),
    ],
)
def test_what_beats_the_rule_in_a_task_loses_in_its_passing_version(
    task, passing, rule, play, episodes, settings
):
    assert lead(task, rule, play, episodes, **settings).low > 0
    assert lead(passing, rule, play, episodes, **settings).high < 0


@pytest.mark.parametrize("task", ["supermarket", "drugstore"])
def test_a_passing_history_needs_its_observation(task):
    def kept(name):
        play = "probe:average=16"
        profit = fashionsim.compare(name, [play, "heuristic"], 12, split="train")["profit"]
        return profit[:12].mean() / profit[12:].mean()

    assert kept(f"{task}-unreliable") < 0.9 < kept(task)


def test_the_grocer_needs_its_range_and_its_observation():
    sim = fashionsim.make_batch("grocer", 1)
    assert sim.products == fashionsim.make_batch("kirana", 1).products
    dearest = np.argsort(-sim.params.reference_cost[0])

    def stocking(count):
        def policy(sim):
            rule = sim.policy("trend")(sim)

            def act(obs, action):
                rule(obs, action)
                action.order_quantity[:, dearest[count:]] = 0

            return act

        return policy

    ghee = f"probe:only={sim.products.index('Ghee')}:units=1000"
    names = ["pass", ghee, "probe:replay=0", "heuristic", "trend", "learned"]
    policies = {name: name for name in names} | {count: stocking(count) for count in (10, 50)}
    table = fashionsim.compare("grocer", policies, 40)
    profit = {name: result.metrics["profit"].mean for name, result in table.results.items()}
    assert max(profit["pass"], profit[ghee]) < 0 < profit["heuristic"] < profit["trend"] < profit["learned"]
    assert profit["10"] < profit["50"] < profit["trend"]
    assert profit["probe:replay=0"] < 0.5 * profit["trend"]


def test_the_grocers_neighbours_do_not_talk_of_clothes():
    def posts(**social):
        feeds = fashionsim.make("grocer", social=social).reset(seed=0).social
        return {post for feed in feeds for post in feed.posts}

    assert posts()
    assert not posts() & posts(voice="clothes")


@pytest.mark.parametrize("task", ["grocer", "drugstore-unreliable", "drugstore-unreliable~2"])
def test_a_task_that_borrows_its_tables_is_copied_whole(task, tmp_path):
    name = task.partition("~")[0]
    before = {file: file.read_bytes() for file in files_of(name) if file.exists()}
    assert len({file.parent for file in before}) == 2
    fashionsim.copy_task(task, tmp_path / name)
    ours, theirs = (fashionsim.compare(each, ["heuristic"], 1)["profit"] for each in (task, tmp_path / name))
    assert ours == theirs
    assert before == {file: file.read_bytes() for file in before}
    assert {file.parent for file in files_of(tmp_path / name)} == {tmp_path / name}
