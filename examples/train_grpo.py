"""Train a language model on a task with TRL's GRPOTrainer.

    python examples/train_grpo.py MODEL [--task easy] [--steps 100] [--output grpo-output]

Needs `pip install trl`. MODEL is a hub name or a folder, and its chat template must support tool calls.
"""

import argparse

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import fashionsim

GROUP, TURNS = 4, 3


def rows(task, count):
    """Each row is a few turns from somewhere in an episode. TRL appends the observation to the prompt."""
    prompt = [{"role": "user", "content": f"Play {TURNS} steps, with one call of `act` for each.\n\n"}]
    starts = max(1, fashionsim.describe(task).max_steps // 2)
    return [
        {"prompt": prompt, "task": task, "seed": seed, "start_step": seed % starts, "max_steps": TURNS}
        for seed in range(count)
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--task", default="easy", help="a name or a path")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=4096, help="for a completion, tool results included")
    parser.add_argument("--output", default="grpo-output")
    options = parser.parse_args()
    config = GRPOConfig(
        output_dir=options.output,
        max_steps=options.steps,
        num_generations=GROUP,
        per_device_train_batch_size=GROUP,
        max_completion_length=options.tokens,
        logging_steps=1,
        report_to="none",
        bf16=torch.cuda.is_available(),
    )
    trainer = GRPOTrainer(
        model=options.model,
        args=config,
        train_dataset=Dataset.from_list(rows(options.task, 1000)),
        environment_factory=fashionsim.ToolEnvironment,
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
