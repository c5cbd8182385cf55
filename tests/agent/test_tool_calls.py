"""Transcripts as the conversations that TRL holds."""

import json
from pathlib import Path

import pytest

from fashionsim import InputError, ToolEnvironment
from fashionsim.agent import chat_examples, play

STORED = Path(__file__).parents[1] / "stored"
TEMPLATE = (
    "{{ tools | tojson }}{% for message in messages %}<{{ message.role }}>{{ message.content }}"
    "{% for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}{% endfor %}"
)


def transcript_of(task, **settings):
    return play(task, "heuristic", seed=3, baselines=(), **settings).transcripts[0]


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("fashion", {"horizon_days": 18}),
        ("easy", {}),
        ("supermarket", {"horizon": 5}),
        ("product_listing_qa", {}),
    ],
)
def test_examples_are_what_the_tool_environment_says_and_takes(task, settings):
    utils = pytest.importorskip("transformers.utils.chat_template_utils")
    terms = {"continuation": "heuristic", "opening_tokens": 2500, "step_tokens": 600}
    if task == "supermarket":
        settings = settings | {"split": "train"}
    examples = list(chat_examples(transcript_of(task, **settings), tool_calls=True, max_steps=3, **terms))
    assert [len(example["prompt"]) for example in examples[:5]] == [1, 3, 5, 1, 3]
    tools = ToolEnvironment(task, **terms, **settings)
    for start in (0, 3):
        held = [{"role": "user", "content": tools.reset(seed=3, start_step=start, max_steps=3)}]
        for example in examples[start : start + 3]:
            assert example["prompt"] == held
            (call,) = example["completion"][0]["tool_calls"]
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            answer = getattr(tools, name)(**arguments)
            assert not answer.startswith("Rejected")
            held += [*example["completion"], {"role": "tool", "name": name, "content": answer}]
    assert (
        example["tools"]
        == tools.tools
        == [
            utils.get_json_schema(tool)
            for tool in (tools.act, tools.past_sales, tools.wait, tools.write_notes)
        ]
    )
    (text,), _ = utils.render_jinja_template([held], example["tools"], chat_template=TEMPLATE)
    assert json.dumps(call["function"], ensure_ascii=False) in text


@pytest.mark.parametrize("name", ["easy", "full_store_audit.random"])
def test_a_stored_transcript_is_one_conversation(name):
    path = STORED / f"{name}.format1.jsonl"
    examples = list(chat_examples(path, tool_calls=True))
    assert len(examples) == len(list(chat_examples(path)))
    assert "ends with your last turn" in examples[-1]["prompt"][0]["content"]


def test_a_forced_pass_is_shown_and_not_taught_and_a_changed_transcript_is_refused():
    path = transcript_of("easy")
    header, first, *rest = path.read_text().splitlines()
    forced = json.loads(first) | {"forced_pass": True}
    path.write_text("\n".join([header, json.dumps(forced), *rest]))
    assert len(next(chat_examples(path, tool_calls=True))["prompt"]) == 3
    path.write_text("\n".join([header, json.dumps(forced | {"reward": 1e6}), *rest]))
    with pytest.raises(InputError, match="does not replay"):
        next(chat_examples(path, tool_calls=True))


@pytest.mark.parametrize(
    "options",
    [{"step_tokens": 500}, {"tool_calls": True, "context": 4000}, {"tool_calls": True, "max_steps": 0}],
)
def test_an_option_that_would_do_nothing_is_refused(options):
    with pytest.raises(InputError, match=list(options)[-1]):
        next(chat_examples(STORED / "easy.format1.jsonl", **options))
