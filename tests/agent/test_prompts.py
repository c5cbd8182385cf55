import pytest

from fashionsim.agent import chat_examples, play
from fashionsim.agent.prompts import LEFT_OUT
from tests.agent.mock_endpoint import lines_of


@pytest.fixture(scope="module")
def count_tokens():
    """SmolLM2 spends a token on every digit, so most other models need fewer."""
    tokenizers, hub = pytest.importorskip("tokenizers"), pytest.importorskip("huggingface_hub")
    file = hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(file)
    return lambda text: len(tokenizer.encode(text))


def test_a_kirana_step_takes_under_1000_tokens(count_tokens):
    for path in play("kirana", "heuristic", episodes=5, baselines=()).transcripts:
        assert max(count_tokens(step["observation"]) for step in lines_of(path)[2:-1]) < 1000


def test_a_long_episode_fits_the_context_with_its_catalog_in_view(count_tokens):
    (path,) = play("fashion", "heuristic", baselines=()).transcripts
    steps, prompts = lines_of(path)[1:-1], [example["prompt"] for example in chat_examples(path)]

    assert len(prompts) == 28
    for step, prompt in zip(steps, prompts, strict=True):
        roles = [message["role"] for message in prompt]
        assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
        assert prompt[1]["content"].startswith(steps[0]["observation"].partition("\nMarket (")[0])
        today = next(line for line in step["observation"].splitlines() if line.startswith("Satisfaction"))
        assert today in prompt[-1]["content"]
        assert "demand_score|" in prompt[1]["content"] + prompt[-1]["content"]
        assert roles.count("assistant") >= min(step["step"], 1)
        assert (LEFT_OUT in prompt[1]["content"]) == (roles.count("assistant") < step["step"])
        assert sum(count_tokens(message["content"]) + 5 for message in prompt) <= 16_384 - 2048
    assert LEFT_OUT in prompts[-1][1]["content"]
    assert steps[-2]["observation"].splitlines()[0] in prompts[-1][-3]["content"]
