"""Files that a release wrote must open in every later one. Never regenerate those in stored/."""

import json
import re
from pathlib import Path

import pytest

import fashionsim
from fashionsim.agent import replay
from fashionsim.core.versions import bare_name

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("task", "profits"),
    [
        ("kirana", [16_010, 15_388]),
        ("fashion-v0", [266_535.2575351538, 65_780.72462574739]),
        ("expert", [1_114.61, 650.37]),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_snapshot_plays_on_as_it_did(task, profits, version):
    sim, stored = (
        fashionsim.make_batch(task, 2),
        fashionsim.Snapshot.load(STORED / f"{bare_name(task)}.format{version}.npz"),
    )
    assert stored.version == version
    sim.restore(stored)
    assert sim.steps_taken.tolist() == [4, 4]
    assert sim.rollout("pass")["profit"] == pytest.approx(profits, rel=1e-9)


@pytest.mark.parametrize("task", ["kirana", "fashion-v0", "expert"])
def test_what_format_1_cached_is_worked_out_again(task):
    sim, stored = (
        fashionsim.make_batch(task, 2),
        fashionsim.Snapshot.load(STORED / f"{bare_name(task)}.format1.npz"),
    )
    sim.restore(stored)
    derived = stored.arrays.keys() - sim.snapshot().arrays.keys()
    in_use = stored.arrays["quantity"] > 0 if "quantity" in stored.arrays else ...
    assert derived
    for name in derived:
        assert getattr(sim.state, name)[in_use] == pytest.approx(stored.arrays[name][in_use], rel=1e-12)


@pytest.mark.parametrize("version", [2, 3])
def test_a_historys_snapshot_plays_on_as_it_did(version):
    sim = fashionsim.make_batch(STORED / "history.format1", 2)
    sim.restore(fashionsim.Snapshot.load(STORED / f"history.format{version}.npz"))
    assert sim.steps_taken.tolist() == [2, 2]
    assert sim.rollout("cover:10")["profit"] == pytest.approx([-29.961547945, -5.951794521], rel=1e-9)


def test_a_transcript_of_format_1_replays():
    assert replay(STORED / "easy.format1.jsonl")["units_sold"] == 32


@pytest.mark.parametrize(
    ("environment", "task", "profits"),
    [
        ("store", "fashion-v0", [5_821_963.315256998, 6_062_850.934560719]),
        ("multichannel", "expert", [2_473.8385841536524, 2_053.7902185714242]),
    ],
)
def test_a_policy_of_format_1_plays_as_it_did(environment, task, profits):
    sim = fashionsim.make_batch(task, 2, seed=0)
    sim.reset()
    played = sim.rollout(STORED / f"{environment}.policy.format1.json")
    assert played["profit"] == pytest.approx(profits, rel=1e-6)


@pytest.mark.parametrize(
    ("task", "profit"),
    [
        ("supermarket", 33_207),
        ("drugstore", 4_849),
        ("supermarket-unreliable", 31_599),
        ("drugstore-unreliable", 2_585),
    ],
)
def test_a_history_policy_of_format_1_keeps_the_profit_that_it_had_on_its_own_rule(task, profit):
    sim = fashionsim.make_batch(task, 48, seed=0, split="test")
    sim.reset()
    assert sim.rollout(STORED / "history.policy.format1.json")["profit"].mean() > 0.99 * profit


def test_a_migrated_policy_has_no_seasons_of_its_own_and_is_migrated_once(tmp_path):
    stored = json.loads((STORED / "history.policy.format1.json").read_text())["networks"]["products"]
    policy = fashionsim.LearnedPolicy.load(STORED / "history.policy.format1.json")
    layers = policy.networks["products"]
    calendar = {name for name in stored["hidden"] if re.search("season|year_ago|weekday", name)}
    assert len(calendar) == 11
    assert layers.hidden == {
        name: tuple(row) for name, row in stored["hidden"].items() if name not in calendar
    }
    assert all(
        weights.keys() == stored["dials"][name].keys() - calendar for name, weights in layers.dials.items()
    )
    policy.save(tmp_path / "again.json")
    assert fashionsim.LearnedPolicy.load(tmp_path / "again.json").networks == policy.networks


def test_a_policy_of_format_2_opens_whole(tmp_path):
    stored = STORED / "history.policy.format2.json"
    policy = fashionsim.LearnedPolicy.load(stored)
    policy.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(stored.read_text())
    assert (
        fashionsim.compare("apparel", [policy])["profit"].mean()
        > fashionsim.compare("apparel", ["cover:90"])["profit"].mean()
    )
