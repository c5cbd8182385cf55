"""What the model is shown of a long episode: recent steps, its own notes, and past sales on request."""

import json
import re
import shutil
from pathlib import Path

import pytest

import fashionsim
from fashionsim import ToolEnvironment
from fashionsim.agent import chat_examples, play, replay
from fashionsim.agent.prompts import Conversation, follow_up, tokens_in
from fashionsim.agent.transcript import Step
from tests.agent.mock_endpoint import last_message, lines_of

STORED = Path(__file__).parents[1] / "stored"
NOOP = '{"action": "noop"}'
SCRIPT = [
    '<notes>Order {"action": "order"} soon.</notes>' + NOOP,
    "<think><notes>unsaid</notes></think>"
    "<past_sales>Product_A</past_sales><past_sales>Product A</past_sales>",
    NOOP + '<notes>{"plan": 1}</notes>',
]


def test_a_large_shops_prompts_keep_yesterday_and_drop_the_opening_days_rows(mock, agent):
    settings = {"split": "train", "horizon": 8}
    (taught,) = play("supermarket", "heuristic", baselines=(), **settings).transcripts
    actions = [json.dumps(line["action"], separators=(",", ":")) for line in lines_of(taught)[1:-1]]
    mock.script = list(actions)
    report = play("supermarket", agent(), baselines=(), **settings)

    prompts = [[message["content"] for message in request["messages"]] for request in mock.requests]
    assert [prompt[-2] for prompt in prompts[1:]] == actions[:-1]
    assert max(sum(map(tokens_in, prompt)) for prompt in prompts) <= 16_384 - 2048
    for prompt in prompts[2:]:
        assert prompt[1].startswith("You buy for a shop") and prompt[-1].count("|") > 1000
        assert not any(re.search(r"^\S+\|", message, re.MULTILINE) for message in prompt[1:-3])
    kept = sum(len(prompt) // 2 - 1 for prompt in prompts)
    assert (report.counts["earlier_steps_kept"], report.counts["earlier_steps"]) == (kept, 28)
    assert report.counts["shortened_steps"] >= 6 and report.counts["steps_with_none_kept"] == 0


def test_notes_are_shown_until_replaced_and_a_lookup_takes_no_step(mock, agent):
    mock.script = list(SCRIPT)
    report = play("easy", agent(), baselines=())

    assert last_message(mock.requests[1]).endswith('Your notes: Order {"action": "order"} soon.')
    assert re.match(
        r"Units of 'Product_A' sold in steps 1 to 1, oldest first: \d+\n", last_message(mock.requests[2])
    )
    assert "did you mean 'Product_A'" in last_message(mock.requests[2])
    assert all(last_message(request).endswith('Your notes: {"plan": 1}') for request in mock.requests[3:])
    counts = [
        report.counts[name] for name in ("replies", "rejected_replies", "notes_written", "sales_looked_up")
    ]
    assert counts == [11, 0, 2, 2]
    examples = list(chat_examples(report.transcripts[0]))
    assert examples[-1]["prompt"] == mock.requests[-1]["messages"]
    assert examples[1]["completion"][0]["content"].startswith('<notes>{"plan": 1}</notes>')


def test_endless_lookups_and_overlong_notes_are_rejected(mock, agent):
    mock.script = [*["<past_sales>Product_A</past_sales>"] * 3, f"<notes>{'x' * 2001}</notes>{NOOP}"]
    counts = play("easy", agent(), baselines=()).counts
    assert "past sales can be asked for only 2 times a step" in last_message(mock.requests[3])
    assert "notes may have 2,000 characters, and these have 2,001" in last_message(mock.requests[4])
    assert (counts["sales_looked_up"], counts["rejected_replies"], counts["notes_written"]) == (2, 2, 0)


@pytest.mark.parametrize(("name", "reminder"), [("easy.released", False), ("easy.notes", True)])
def test_a_stored_models_transcript_replays_and_resumes(name, reminder, mock, agent):
    stored = STORED / f"{name}.format1.jsonl"
    path = Path("transcripts/easy-mock-1000000000.jsonl")
    path.parent.mkdir()
    shutil.copy(stored, path)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:4]))
    report = play("easy", agent(), baselines=())

    assert (report.counts["resumed_steps"], replay(path)) == (3, replay(stored))
    assert mock.requests[0]["messages"][0]["content"] == lines_of(stored)[0]["instructions"]
    assert ('Your notes: {"plan": 1}' in last_message(mock.requests[0])) == reminder


def test_the_command_takes_any_setting(cli):
    command = ("grocer-year", "--policy", "pass", "--baselines", "none", "--json")
    status, out, _ = cli(*command, "--set", "horizon_days=6", "--set", "social.voice=clothes")
    (path,) = Path("transcripts").iterdir()
    assert (status, lines_of(path)[0]["settings"]) == (0, {"horizon_days": 6, "social": {"voice": "clothes"}})
    assert replay(path)["steps"] == 2 and json.loads(out)
    for mistake, cause in {
        "horizon_day=6": "horizon_days",
        "seed=1": "seed is not one",
        "6": "KEY=VALUE",
    }.items():
        status, _, error = cli(*command, "--set", mistake)
        assert status == 2 and cause in error


@pytest.mark.parametrize(
    ("task", "settings"), [("grocer-year", {}), ("hard", {}), ("supermarket", {"horizon": 9})]
)
def test_the_past_sales_of_all_products_add_up_to_the_units_sold(task, settings):
    tools, env = ToolEnvironment(task, **settings), fashionsim.make(task, **settings)
    tools.reset(seed=2, start_step=4, max_steps=3)
    tools.wait()
    observation, heuristic = env.reset(2), env.player("heuristic")
    for step in range(5):
        observation = env.step(heuristic(observation) if step < 4 else env.pass_action())
    answers = [tools.past_sales(product=name) for name in env.sim.products]
    series = [answer.partition("steps 1 to 5, oldest first: ")[2].split() for answer in answers]
    assert {len(each) for each in series} <= {0, 5}
    assert sum(float(units) for each in series for units in each) == pytest.approx(
        env.totals()["units_sold"], abs=1
    )


def test_a_tools_notes_follow_every_step_take_no_turn_and_end_with_the_episode():
    tools = ToolEnvironment("kirana", step_tokens=300)
    tools.reset(seed=0, max_steps=2)
    assert tools.write_notes(text="Buy rice.") == "Your notes are saved."
    assert tools.write_notes(text=3).startswith("Rejected") and tools.past_sales().startswith("Rejected")
    assert tools.wait().endswith("Your notes: Buy rice.") and not tools.done
    tools.reset(seed=0)
    assert "Your notes" not in tools.wait()


def test_past_sales_that_do_not_fit_lose_their_oldest_steps_and_say_so():
    whole, short = (ToolEnvironment("grocer-year", step_tokens=tokens) for tokens in (None, 256))
    for tools in (whole, short):
        tools.reset(seed=3, start_step=115)
    first, units = re.fullmatch(r".* steps (\d+) to 115, .*: (.*)", short.past_sales(product="Rice")).groups()
    assert 60 < int(first) < 90
    assert units.split() == whole.past_sales(product="Rice").partition(": ")[2].split()[int(first) - 1 :]


def test_a_late_lookup_of_five_products_reaches_the_model_uncut():
    env = fashionsim.make("grocer-year")
    conversation, heuristic = Conversation("Play.", env.reset(3)), env.player("heuristic")
    for step in range(115):
        text, after = conversation.now.to_text(), env.step(heuristic(conversation.now))
        conversation.record(Step(step=step, observation=text, action={}, reward=0, done=False), after)
    answer = conversation.past_sales(env.sim.products[:5], 14_336)
    prompt = conversation.prompt(14_336, [], follow_up("<past_sales>", answer))
    assert prompt.compact and prompt.messages[-1]["content"] == answer
    assert answer.count(" to 115, oldest first") == 5 and "steps 1 to" not in answer
