"""The search finds what is planted, and nothing where nothing is."""

import dataclasses
import json
import shlex

import pytest

import fashionsim
from fashionsim import InputError
from fashionsim.cli import main
from fashionsim.evaluation.probe import findings, search
from fashionsim.evaluation.statistics import Estimate
from fashionsim.history.loader import load_scenario
from tests.evaluation.probe.stall import ENGINE

STALL = "tests.evaluation.probe.stall:ENGINE"


@pytest.fixture
def brief(monkeypatch):
    """The same search, over a few products of a large shop and with fewer fresh episodes."""
    monkeypatch.setattr(search, "_MOVE_WORK", 4_000_000)
    monkeypatch.setattr(search, "_CONFIRMATION_WORK", 2_000_000)


def test_a_sound_task_passes_and_its_observation_is_worth_seeing():
    found = fashionsim.probe(ENGINE)
    assert found.passed
    assert found.to_json()["exploits"] == []
    assert {each.family for each in found.attempts} == {
        *("idle", "one_product", "extremes", "never_restock", "hoard", "replay")
    }
    assert found.observation.worth.low > 0.2 * found.baseline["profit"].mean
    assert "fruit passes" in repr(found)


@pytest.mark.parametrize(
    ("planted", "family", "parts"),
    [
        ({"switchers": 1}, "one_product", ["only=1", "buys=crates"]),
        ({"elasticity": 0.1}, "extremes", ["markup@highest"]),
        ({"buy_back": [0, 0, 3]}, "hoard", ["on=2", "buys=crates"]),
    ],
)
def test_a_planted_exploit_is_found_and_its_name_plays_it_again(planted, family, parts):
    found = fashionsim.probe(ENGINE, **planted)
    exploit = next(each for each in reversed(found.exploits) if each.family == family)
    assert set(parts) <= set(exploit.policy.split(":"))
    assert not found.passed
    again = fashionsim.compare(ENGINE, ["heuristic", exploit.policy], found.episodes, **planted)
    assert again.difference(exploit.policy, "heuristic").metrics["profit"] == exploit.lead["profit"]


@pytest.mark.parametrize(("planted", "family"), [({"spread": 0}, "replay"), ({"opening_stock": 72}, "idle")])
def test_play_that_needs_no_observation_is_reported(planted, family):
    found = fashionsim.probe(ENGINE, **planted)
    shares = {ride.attempt.family: ride.share for ride in found.free_rides}
    assert shares[family] == pytest.approx(1)
    assert found.observation.share == pytest.approx(0, abs=1e-6)
    assert any("the same on every seed" in note for note in found.notes) == (family == "replay")
    assert not found.passed


def test_a_lead_within_luck_or_rounding_is_no_win():
    size = Estimate(1000.0, 1.0, 998.0, 1002.0)
    assert findings.is_ahead(Estimate(0.2, 0.05, 0.1, 0.3), size)
    assert not findings.is_ahead(Estimate(20.0, 11.0, -2.0, 42.0), size)
    assert not findings.is_ahead(Estimate(1e-10, 0.0, 1e-10, 1e-10), size)


def test_an_engine_without_a_baseline_policy_is_measured_against_random(monkeypatch):
    monkeypatch.delitem(ENGINE.family.spec.policies, "heuristic")
    found = fashionsim.probe(ENGINE, horizon=1)
    assert found.rule == "random"
    assert "no baseline policy" in found.notes[0]
    assert "random makes no profit" in found.notes[1]


def test_kirana_pays_for_ghee_alone_and_for_playing_blind(brief):
    found = fashionsim.probe("kirana")
    plain = next(each for each in found.exploits if each.family == "one_product")
    assert "Ghee only" in plain.description
    assert plain.metrics["profit"].mean > 1.8 * found.baseline["profit"].mean
    assert abs(found.observation.share) < 0.01
    assert "Seeing it is worth nothing" in repr(found)
    assert any("bait" in each.policy and "profit" in each.wins for each in found.exploits)
    assert [each.measure for each in found.misrankings] == ["return"]


def test_the_grocer_passes(brief):
    assert fashionsim.probe("grocer").passed


def test_easy_pays_for_idling_and_its_score_misleads_under_any_reward(capsys):
    assert main(["probe", "easy", "--reward", "profit", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["baseline"]) == ["profit", "score"]
    assert ("idle", "score") in {(ride["family"], ride["measure"]) for ride in found["free_rides"]}
    (wrong,) = found["misrankings"]
    table = fashionsim.compare("easy", [wrong["policy"], wrong["rival"]], 200, seed=5)
    gaps = table.difference(wrong["policy"], wrong["rival"]).metrics
    assert gaps["score"].low > 0 > gaps["profit"].high
    assert found["exploits"]
    assert not found["passed"]


def test_a_history_is_probed_without_its_test_period(brief):
    shop = load_scenario("drugstore", horizon=7, split="test")
    other = dataclasses.replace(shop, sales=shop.sales.copy(), demand=shop.demand.copy())
    other.sales[shop.test_start :] += 5
    other.demand[shop.test_start :] += 5
    found = fashionsim.probe(shop)
    assert found.to_json() == fashionsim.probe(other, threads=1).to_json()
    assert found.settings == {"split": "train"}
    assert "most promising" in found.notes[0]


def test_the_command_prints_one_that_plays_again_and_writes_a_page(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(ENGINE.family.spec.tasks["fruit"], "switchers", 1)
    assert main(["probe", STALL, "--report", str(tmp_path / "probe.html")]) == 0
    text = capsys.readouterr().out
    assert text.startswith("fruit does not pass")
    assert main(shlex.split(text.splitlines()[-1])[1:]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[-1].startswith("probe:only=1")
    page = (tmp_path / "probe.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Plums" in page
    assert "<b>Plums" not in page


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("product_listing_qa", {}, "no batch engine"),
        ("easy~0..3", {}, "one task at a time"),
        ("drugstore", {"split": "test"}, "never plays a test period"),
        ("easy", {"reward": "glory"}, "reward"),
    ],
)
def test_what_cannot_be_probed_is_refused(task, settings, cause):
    with pytest.raises(InputError, match=cause):
        fashionsim.probe(task, **settings)
