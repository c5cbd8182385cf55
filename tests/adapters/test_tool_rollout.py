"""What a few turns earn, and what the model is told of it."""

import itertools

import pytest

import fashionsim
from bench.grpo import episode_profit, ordering, rollout, window_reward
from examples import train_grpo
from fashionsim import InputError, ToolEnvironment
from tests.adapters.test_tools import KIOSK
from tests.history.shops import on_disk, random_shop
from tests.server.toy import CoinJar


class Jar(CoinJar):
    def __init__(self):
        super().__init__("jar", None)


@pytest.fixture(scope="module")
def small_history():
    with on_disk(random_shop(3, periods=60)) as folder:
        yield folder


def rows_of(task, starts, turns=3):
    return [
        {"task": task, "seed": seed, "start_step": start, "max_steps": turns}
        for seed, start in enumerate(starts)
    ]


def misranked(profit, reward):
    return {
        (a, b)
        for a, b in itertools.permutations(profit, 2)
        if profit[a] > profit[b] and reward[a] <= reward[b]
    }


def test_on_fashion_only_a_continuation_ranks_policies_as_their_profit_does():
    family = {
        "heuristic": "heuristic",
        "pass": "pass",
        **{factor: ordering(factor) for factor in (0.5, 2, 5)},
    }
    rows = rows_of("fashion", (0, 5, 10, 1))
    profit = {name: episode_profit("fashion", policy, 32) for name, policy in family.items()}
    continued = {name: window_reward("fashion", policy, rows) for name, policy in family.items()}
    assert sorted(profit, key=profit.get) == [5, "pass", 0.5, 2, "heuristic"]
    assert not misranked(profit, continued)
    idled = {
        name: window_reward("fashion", family[name], rows, continuation="pass") for name in ("heuristic", 2)
    }
    assert idled[2] > idled["heuristic"]


@pytest.mark.parametrize(
    ("task", "factors"), [("kirana", (0.5, 1, 5)), ("easy", (1, 3, 5)), (KIOSK, (0, 0.5, 1))]
)
def test_other_shops_are_ranked_rightly_too(task, factors):
    profit = {factor: episode_profit(task, ordering(factor), 32) for factor in factors}
    rows = rows_of(task, (0, 2, 4))
    assert not misranked(
        profit,
        {factor: window_reward(task, ordering(factor), rows, continuation="heuristic") for factor in factors},
    )


@pytest.mark.parametrize(
    ("task", "policy"),
    [
        ("kirana", "pass"),
        ("hard", "random"),
        ("history", "cover:7"),
        (KIOSK, "heuristic"),
        (Jar, "heuristic"),
    ],
)
def test_the_reward_is_the_gain_in_an_episode_that_the_policy_finishes(task, policy, small_history):
    task = small_history if task == "history" else task

    def final_profit(acts):
        env = fashionsim.make(task)
        observation = env.reset(4)
        worth, action = max(env.opening_worth(), 1), env.example_action()
        for step in range(3):
            observation = env.step(action if acts and step == 0 else env.pass_action())
        player = env.player(policy)
        while not observation.done:
            observation = env.step(player(observation))
        return action.model_dump(mode="json"), env.totals()["profit"] / worth

    (action, acted), (_, waited) = final_profit(True), final_profit(False)
    tools = ToolEnvironment(task, continuation=policy)
    tools.reset(seed=4, max_steps=3)
    assert tools.get_reward() == 0
    tools.act(action)
    early = tools.get_reward()
    tools.wait(), tools.wait()
    assert early == tools.get_reward() == pytest.approx(acted - waited) != 0


def test_an_audit_pays_for_repairs_that_the_continuation_would_have_made():
    task, paid = "product_listing_qa", []
    for turns in (2, 4, 6):
        tools = ToolEnvironment(task, continuation="heuristic")
        assert "with the policy's help and without it" in rollout(tools, "heuristic", task, 1, 0, turns)[0]
        paid.append(tools.get_reward())
    assert 0 == paid[0] < paid[1] < paid[2]


def test_an_unknown_continuation_is_refused_before_the_model_plays():
    with pytest.raises(InputError, match="did you mean 'heuristic'"):
        ToolEnvironment("easy", continuation="heuristc").reset(seed=0)


@pytest.mark.parametrize(
    ("task", "figure"),
    [("easy", "profit"), ("kirana", "profit"), ("full_store_audit", "score"), (Jar, "profit")],
)
@pytest.mark.parametrize("budget", [None, 2500])
def test_the_prompt_gives_the_turns_and_no_reward_but_the_real_one(task, figure, budget):
    tools, steps = ToolEnvironment(task, opening_tokens=budget), fashionsim.describe(task).max_steps
    opening = tools.reset(seed=0, max_steps=3)
    assert "You have 3 turns" in opening and f"'heuristic' plays the {steps - 3} later steps" in opening
    assert f"final {figure}, over waiting" in opening
    assert opening.lower().count("reward") == 1
    assert "Final score" not in opening and "Each step costs" not in opening
    idle = ToolEnvironment(task, continuation=None).reset(seed=0, max_steps=1)
    assert f"Nothing is done in the {steps - 1} later" in idle


def test_a_task_with_no_heuristic_needs_a_continuation_only_if_steps_follow_the_turns():
    class Bare(Jar):
        def __init__(self):
            super().__init__()
            self.task = self.task.model_copy(update={"policies": ("pass",)})

    assert "ends with your last turn" in ToolEnvironment(Bare).reset(seed=0)
    with pytest.raises(InputError, match="give continuation="):
        ToolEnvironment(Bare).reset(seed=0, max_steps=1)


def test_the_example_trains_from_starts_across_the_whole_episode():
    assert {row["start_step"] for row in train_grpo.rows("grocer", 100)} == set(range(18))


def test_the_turns_stop_at_the_episodes_end():
    opening = ToolEnvironment("easy").reset(seed=0, start_step=9, max_steps=3)
    assert "You have 1 turn " in opening and "ends with your last turn" in opening


@pytest.mark.parametrize("task", ["easy", "kirana", "product_listing_qa", KIOSK, Jar])
def test_rejected_calls_are_capped_and_earn_less_than_waiting(task):
    tools = ToolEnvironment(task)
    tools.reset(seed=0, max_steps=3)
    answers = [tools.act({"nonsense": 1}) for _ in range(500)]
    assert [answer.startswith("Rejected") for answer in answers] == [True] * 10 + [False] * 490
    assert "No steps are left" in answers[9] and "No steps are left" not in answers[8]
    assert tools.get_reward() == pytest.approx(-0.1)
    tools.reset(seed=0, max_steps=3), tools.wait()
    assert tools.get_reward() == 0


def test_below_the_cap_a_rejected_call_is_free_unless_it_is_given_a_cost():
    for terms, reward in (({}, 0), ({"rejection_cost": 0.25}, -0.5)):
        tools = ToolEnvironment("easy", **terms)
        tools.reset(seed=0), tools.act(), tools.wait(), tools.act()
        assert tools.get_reward() == reward


def test_waiting_between_rejected_calls_does_not_dodge_the_cap():
    tools = ToolEnvironment("easy", max_rejections=3, rejection_cost=0.5, forfeit_cost=2)
    tools.reset(seed=0)
    answers = [tools.act(), tools.wait(), tools.wait(days=3), tools.act(action="order", qantity=1)]
    assert ["No steps are left" in answer for answer in answers] == [False, False, False, True]
    assert tools.get_reward() == -3.5


def test_a_rejected_call_that_is_put_right_costs_nothing():
    tools, rewards = ToolEnvironment("easy", rejection_cost=0.5), []
    for slips in (0, 3):
        tools.reset(seed=0)
        for product in ["Product_B"] * slips + ["Product_A"]:
            tools.act(action="order", product=product, quantity=5)
        rewards.append(tools.get_reward())
    assert rewards[0] == rewards[1] > 0


@pytest.mark.parametrize(
    ("task", "action"),
    [
        ("easy", {"action": "order", "product": "Product_A", "quantity": 900}),
        ("product_listing_qa", {"command": "fix_everything"}),
    ],
)
def test_an_action_that_fails_can_be_charged(task, action):
    for cost in (0, 0.25):
        tools = ToolEnvironment(task, failure_cost=cost)
        tools.reset(seed=0), tools.act(action), tools.wait()
        assert tools.get_reward() == -cost
