import pytest

from fashionsim import InvalidAction
from fashionsim.agent.prompts import parse_reply


@pytest.mark.parametrize(
    "reply",
    [
        '{"a": {"b": "}"}}',
        'Stock is low, so:\n{"a": {"b": "}"}}\nThat should do.',
        'I could pass with {}, but {"a": {"b": "}"}}',
        '```json\n{"a": {"b": "}"}}\n```\nNext time perhaps {}.',
        '<think>{"wrong": 1} or {"</think>{"a": {"b": "}"}}',
        'The set {1, 2} is 5" wide. {\n  "a": {"b": "}"}\n}',
    ],
)
def test_the_action_is_found_in_prose(reply):
    assert parse_reply(reply) == {"a": {"b": "}"}}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "no JSON"),
        ("Buy more rice.", "no JSON"),
        ('<think>perhaps {"action": "noop"}', "no JSON"),
        ('{"action": "bundle", "actions": [{"action": "noop"}, {"act', "not valid JSON"),
        ("{'command': 'query_products', 'params': {}}", "not valid JSON"),
        ("{command: query_products, params: {}}", "not valid JSON"),
        ('{"price": NaN}', "not valid JSON"),
        ('{"price": 1e999}', "not valid JSON"),
        ('{"name": "\\ud800"}', "not valid JSON"),
        pytest.param('{"a":' * 50_000, "not valid JSON", id="endless nesting"),
    ],
)
def test_no_piece_of_a_broken_reply_is_taken_for_the_action(reply, cause):
    with pytest.raises(InvalidAction, match=cause):
        parse_reply(reply)
