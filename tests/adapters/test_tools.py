"""The class for TRL's `environment_factory`."""

import copy
import json
import pickle
import re
from pathlib import Path

import pytest

import fashionsim
from fashionsim import InputError, NoEpisode, ToolEnvironment
from fashionsim.core.tasks import BUNDLED, NUMERIC
from tests.history.shops import on_disk, random_shop

ONE_OF_EACH = ("fashion", "hard", "product_listing_qa")
KIOSK = f"{Path(__file__).parents[2] / 'examples' / 'newsvendor.py'}:ENGINE"


def view_in(opening):
    return opening.rpartition("\nYou have ")[0]


def unpaid(observation):
    """Its text, less the one passage on a reward that the trainer does not pay."""
    return re.sub(
        r"(- Reward|Daily reward): .*\n|Each step costs a little.*?more\. ", "", observation.to_text(True)
    )


def shadow(task, seed, **settings):
    env = fashionsim.make(task, **({"reward": "profit"} if BUNDLED[task] in NUMERIC else {}), **settings)
    return env, env.reset(seed), env.player("heuristic")


@pytest.mark.parametrize("task", BUNDLED)
def test_the_heuristic_earns_its_gain_over_passing(task):
    short = {"horizon": 28} if BUNDLED[task] == "history" else {}
    tools, (env, observation, heuristic) = ToolEnvironment(**short), shadow(task, 5, **short)
    assert view_in(tools.reset(prompt=[{"role": "user", "content": ""}], task=task, seed=5)) == unpaid(
        observation
    )
    assert tools.get_reward() == 0
    while not observation.done:
        action = heuristic(observation)
        observation = env.step(action)
        assert tools.act(action.model_dump(mode="json")).startswith(observation.to_text(catalog=False))
    if BUNDLED[task] == "audit":
        assert tools.get_reward() == env.totals()["score"] > 0.5
        return
    passing = fashionsim.make_batch(task, 1, 5, reward="profit", **short)
    opening = passing.split(passing.reset())
    if BUNDLED[task] == "store":
        expected = env.totals()["return"] - passing.rollout("pass")["return"][0]
    else:
        worth = (
            opening.stock[0] @ passing.params.cost[0]
            if BUNDLED[task] == "history"
            else opening.cash[0] + opening.inventory[0] @ passing.params.unit_cost[0]
        )
        expected = (env.totals()["profit"] - passing.rollout("pass")["profit"][0]) / (worth or 1)
    assert tools.get_reward() == pytest.approx(expected)


@pytest.mark.parametrize("task", ONE_OF_EACH)
def test_stopping_early_equals_passing_to_the_end(task):
    tools, (env, observation, heuristic) = ToolEnvironment(task), shadow(task, 2)
    tools.reset(seed=2)
    for _ in range(5):
        action = heuristic(observation)
        observation = env.step(action)
        tools.act(action.model_dump_json())
    early = tools.get_reward()
    assert early != 0
    assert tools.wait() == env.step(env.pass_action()).to_text(catalog=False)
    for _ in range(60):
        last = tools.wait()
    assert "No steps are left" in last and last == tools.act({"anything": 1})
    assert tools.get_reward() == early


@pytest.mark.parametrize("task", ONE_OF_EACH)
def test_a_group_starts_alike_after_the_lead_in_and_stops_at_max_steps(task):
    env, observation, heuristic = shadow(task, fashionsim.describe(task).default_seed)
    for _ in range(4):
        observation = env.step(heuristic(observation))
    fresh, used = ToolEnvironment(), ToolEnvironment()
    for earlier in ("easy", task):
        used.reset(task=earlier, seed=9, start_step=None, max_steps=None)
        used.wait()
    for tools in (fresh, used):
        assert view_in(tools.reset(task=task, seed=None, start_step=4.0, max_steps=2)) == unpaid(observation)
        assert tools.get_reward() == 0
        assert ["No steps are left" in tools.wait() for _ in range(3)] == [False, True, True]


def test_a_history_trains_unless_told_and_a_share_of_no_bound_does_no_harm(tmp_path):
    (tmp_path / "sales.csv").write_text("date,product,units\n2024-01-01,tea,3\n2024-01-20,tea,2\n")
    (tmp_path / "products.csv").write_text("product,price,cost\ntea,1,1\n")
    (tmp_path / "scenario.toml").write_text("test_from = 2024-01-18\n")
    assert "2024-01-18" in ToolEnvironment(tmp_path, split="test").reset()
    tools = ToolEnvironment(tmp_path)
    assert "2024-01-05" in tools.reset()
    tools.act({"orders": {"tea": 100}})
    assert tools.get_reward() < 0


@pytest.mark.parametrize("action", [{"orders": 3}, "{not json", None, [1], json.dumps({"action_ids": [999]})])
def test_a_rejected_action_says_why_and_uses_no_step(action):
    tools = ToolEnvironment()
    tools.reset(max_steps=1)
    assert tools.act(action).startswith("Rejected")
    assert "day 4" in tools.wait()


@pytest.mark.parametrize(
    "row", [{"task": "kirrana"}, {"seed": -1}, {"start_step": 10}, {"start_step": "2"}, {"max_steps": 0}]
)
def test_a_wrong_row_is_named(row):
    tools = ToolEnvironment("easy")
    with pytest.raises(InputError, match=next(iter(row))):
        tools.reset(**row)
    with pytest.raises(NoEpisode):
        tools.get_reward()


@pytest.mark.parametrize("row", [{}, {"seed": None}])
def test_a_row_without_a_seed_is_refused_with_the_remedy(row):
    with pytest.raises(InputError, match='add_column\\("seed"'):
        ToolEnvironment("hard").reset(prompt=[{"role": "user", "content": ""}], **row)


def test_resets_by_hand_move_on_to_new_episodes_and_instances_keep_in_step():
    group = [ToolEnvironment("hard") for _ in range(3)]
    batches = [{tools.reset(start_step=3) for tools in group} for _ in range(4)]
    assert [len(openings) for openings in batches] == [1] * 4 and len(set.union(*batches)) == 4


@pytest.mark.parametrize("task", ONE_OF_EACH)
def test_a_copy_plays_on_its_own(task):
    env = ToolEnvironment(task)
    env.reset(seed=0)
    twin = copy.copy(env)
    assert [twin.wait(), twin.wait()] == [env.wait(), env.wait()]


def test_a_pickle_plays_on_with_its_budget_and_its_charges():
    env = ToolEnvironment("hard", step_tokens=300, rejection_cost=0.01)
    env.reset(seed=0), env.act(action="sell")
    twin = pickle.loads(pickle.dumps(env))
    assert (twin.wait(), twin.get_reward()) == (env.wait(), -0.01)


@pytest.mark.parametrize(
    ("task", "row", "turns"),
    [
        ("easy", {"horizon": 4.0}, 4),
        ("kirana", {"horizon_days": 12}, 4),
        ("fashion~3", {"horizon_days": 6}, 2),
        ("supermarket", {"horizon": 5}, 5),
        (KIOSK, {"horizon": 7}, 7),
    ],
)
def test_a_rows_setting_is_honoured_for_that_row_alone(task, row, turns, recwarn):
    tools, ordinary = (
        ToolEnvironment(),
        {"prompt": [], "id": 7, "name": "mine", "answer": "", "split": "train"},
    )
    assert f"You have {turns} turns" in tools.reset(task, 0, **row, **ordinary)
    assert ["No steps" in tools.wait() for _ in range(turns)] == [False] * (turns - 1) + [True]
    if task != "supermarket":  # which is slow to pass to its end
        usual = fashionsim.describe(task).max_steps
        assert f"You have {usual} turns" in tools.reset(task, 0, **dict.fromkeys(row))
    assert not recwarn


@pytest.mark.parametrize(
    ("task", "row"),
    [
        ("fashion", {"horizon": 9}),
        ("easy", {"horizon_days": 9}),
        ("easy", {"horizon": -1}),
        ("product_listing_qa", {"horizon": 9}),
        ("product_listing_qa", {"apply": True}),
        (KIOSK, {"cash": 9}),
        ("easy", {"step_tokens": 5}),
        ("easy", {"rejection_cost": -1}),
    ],
)
def test_a_setting_that_the_task_cannot_take_is_refused_unless_it_is_declared_ordinary(task, row):
    with pytest.raises(InputError, match=next(iter(row))):
        ToolEnvironment(task).reset(seed=0, **row)
    ignoring = ToolEnvironment(task, ignore_columns=list(row))
    assert ignoring.reset(seed=0, **row) == ToolEnvironment(task).reset(seed=0)


def test_a_misspelt_column_is_warned_of():
    with pytest.warns(UserWarning, match="'max_step' is not passed.*did you mean 'max_steps'"):
        ToolEnvironment("easy").reset(seed=0, max_step=3)


@pytest.mark.parametrize("row", [{"reward": 0.5}, {"reward": "sales"}, {"currency": "EUR"}, {"period": 3}])
def test_an_everyday_column_changes_nothing_and_says_so(row):
    plain, tools = ToolEnvironment("easy"), ToolEnvironment("easy")
    with pytest.warns(UserWarning, match=f"{next(iter(row))}' is not passed"):
        assert (tools.reset(seed=0, **row), tools.wait()) == (plain.reset(seed=0), plain.wait())


def test_a_refused_column_is_traced_to_the_dataset():
    with pytest.raises(InputError, match=r"row sets products.*ignore_columns"):
        ToolEnvironment("easy").reset(seed=0, products=3)


def test_a_horizon_that_a_historys_test_cannot_honour_is_warned_of():
    with on_disk(random_shop(3, periods=60)) as folder, pytest.warns(UserWarning, match="played whole"):
        ToolEnvironment(folder).reset(seed=0, split="test", horizon=2)


def test_a_subclass_sees_a_wait_as_an_act():
    class Counting(ToolEnvironment):
        acts = 0

        def act(self, action):
            self.acts += 1
            return super().act(action)

    tools = Counting("easy")
    tools.reset(seed=0), tools.wait(), tools.act({"action": "noop"})
    assert tools.acts == 2


def test_a_counter_that_gives_the_tokens_themselves_is_named():
    with pytest.raises(InputError, match="count_tokens must return a number of tokens, not a list"):
        ToolEnvironment("easy", opening_tokens=900, count_tokens=str.split).reset(seed=0)


def test_a_row_names_a_varied_shop():
    tools = ToolEnvironment(continuation="heuristic")
    by_name, other = (tools.reset(task=name, seed=0, max_steps=1) for name in ("hard~3", "hard~4"))
    assert other != by_name == tools.reset(task=fashionsim.vary("hard", 3), seed=0, max_steps=1)


def test_nothing_opens_a_live_shop(monkeypatch):
    monkeypatch.setattr("fashionsim.audit.tasks.connect", lambda *_, **__: pytest.fail("it connected"))
    task = "full_store_audit"
    for attempt in (
        lambda: ToolEnvironment(task, live=True).reset(seed=0),
        lambda: ToolEnvironment(task, live=True).act,
        lambda: ToolEnvironment().reset(task=task, seed=0, live=True, apply=True),
        lambda: ToolEnvironment().reset(task=task, seed=0, live="yes"),
    ):
        with pytest.raises(InputError, match="live shop"):
            attempt()
