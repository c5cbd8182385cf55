"""Train a language model on a task with TRL's GRPOTrainer.

    python examples/train_grpo.py MODEL [--task grocer] [--steps 100] [--turns 3] [--output grpo-output]

Needs `pip install trl`. MODEL is a hub name or a folder, and its chat template must support tool calls.
"""

import argparse
import functools
import json
import sys

import fashionsim

GROUP_SIZE, TURNS = 4, 3
OPENING_TOKENS, STEP_TOKENS = 3000, 1200
THINKING_TOKENS = 256
"""Tokens allowed for reasoning in each turn. The chat template's special tokens take about 40 of them."""


def rows(task, count, turns=TURNS):
    """Each row is a few turns from anywhere in an episode. TRL appends the rules to the prompt."""
    prompt = [{"role": "user", "content": ""}]
    starts = max(1, fashionsim.describe(task).max_steps - turns + 1)
    return [
        {"prompt": prompt, "task": task, "seed": seed, "start_step": seed % starts, "max_steps": turns}
        for seed in range(count)
    ]


def environment(task, count_tokens):
    return fashionsim.ToolEnvironment(
        task,
        max_rejections=3,
        rejection_cost=0.01,
        failure_cost=0.01,
        opening_tokens=OPENING_TOKENS,
        step_tokens=STEP_TOKENS,
        count_tokens=count_tokens,
    )


def completion_tokens(task, count_tokens, turns=TURNS):
    """The completion length that fits the heuristic's longest calls, with every tool result at its budget."""
    env = fashionsim.make(task)
    observation, heuristic, calls = env.reset(0), env.player("heuristic"), []
    while not observation.done:
        action = heuristic(observation)
        calls.append(count_tokens(json.dumps(action.model_dump(mode="json"), ensure_ascii=False)))
        observation = env.step(action)
    longest = max(sum(calls[start : start + turns]) for start in range(len(calls)))
    return longest + turns * (STEP_TOKENS + THINKING_TOKENS)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--task", default="grocer", help="a name or a path; check that it passes the probe")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--turns", type=int, default=TURNS, help="turns in each rollout")
    parser.add_argument(
        "--tokens", type=int, help="completion length, tool results included; measured by default"
    )
    parser.add_argument("--output", default="grpo-output")
    options = parser.parse_args()

    import torch
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer

    tokenizer = AutoTokenizer.from_pretrained(options.model)

    def count_tokens(text):
        return len(tokenizer.encode(text, add_special_tokens=False, verbose=False))

    tokens = options.tokens or completion_tokens(options.task, count_tokens, options.turns)
    print(f"An opening has up to {OPENING_TOKENS:,} tokens, and a completion {tokens:,}.", file=sys.stderr)
    config = GRPOConfig(
        output_dir=options.output,
        max_steps=options.steps,
        num_generations=GROUP_SIZE,
        per_device_train_batch_size=GROUP_SIZE,
        max_completion_length=tokens,
        # This also bounds the calls that never reach the environment, such as those of an unknown tool.
        max_tool_calling_iterations=2 * options.turns,
        logging_steps=1,
        report_to="none",
        bf16=torch.cuda.is_available(),
    )
    trainer = GRPOTrainer(
        model=options.model,
        args=config,
        train_dataset=Dataset.from_list(rows(options.task, 1000, options.turns)),
        environment_factory=functools.partial(environment, options.task, count_tokens),
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
