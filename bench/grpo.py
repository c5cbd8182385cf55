"""The reward of a GRPO rollout, and its length in tokens.

python -m bench.grpo rewards [TASK ...]
python -m bench.grpo tokens [TASK ...]
"""

import json
import statistics

import fashionsim
from bench.results import argument_parser, publish
from examples import train_grpo

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
FACTORS = (0, 0.5, 1, 2, 3, 5)
ROWS = 32
BOUTIQUE = "fashion-v0"


def ordering(factor):
    """A policy that plays the heuristic with every order multiplied by `factor`."""

    def policy(sim):
        heuristic = sim.policy("heuristic")(sim)

        def act(obs, action):
            heuristic(obs, action)
            action.order_quantity[...] = action.order_quantity * factor

        return act

    return policy


def episode_profit(task, policy, episodes):
    sim = fashionsim.make_batch(task, episodes, 0, reward="profit")
    sim.reset()
    return sim.rollout(policy)["profit"].mean()


def rollout(tools, policy, task, seed, start_step, max_steps, **other_columns):
    """The texts of a rollout, with a policy in the model's place: the opening, then each call and answer."""
    texts = [tools.reset(task, seed, start_step, max_steps)]
    env = fashionsim.make(task)
    observation, heuristic = env.reset(seed), env.player("heuristic")
    while env.state.step_count < start_step and not observation.done:
        observation = env.step(heuristic(observation))
    player = env.player(policy)
    while env.state.step_count < start_step + max_steps and not observation.done:
        action = player(observation)
        try:
            observation = env.step(action)
        except fashionsim.InvalidAction:  # more than the bank holds
            observation = env.step(action := env.pass_action())
        call = action.model_dump(mode="json")
        texts += [json.dumps(call, ensure_ascii=False), tools.act(call)]
    return texts


def window_reward(task, policy, rows, **terms):
    """The mean reward that a policy earns over the dataset rows."""
    tools, rewards = fashionsim.ToolEnvironment(task, **terms), []
    for row in rows:
        rollout(tools, policy, **row)
        rewards.append(tools.get_reward())
    return statistics.mean(rewards)


def rewards(tasks):
    """How the reward of a few turns ranks policies, beside what each earns over whole episodes."""
    policies = {f"×{factor}": ordering(factor) for factor in FACTORS} | {"`pass`": "pass"}
    table = []
    for task in tasks or (BOUTIQUE,):
        rows = train_grpo.rows(task, ROWS)
        for name, policy in policies.items():
            alone, continued = (
                window_reward(task, policy, rows, continuation=each) for each in (None, "heuristic")
            )
            figures = {"reward": f"{alone:.3f}", "with continuation": f"{continued:.3f}"}
            profit = round(episode_profit(task, policy, ROWS))
            table.append({"task": f"`{task}`", "orders": name, "episode's profit": profit, **figures})
    return table


def token_counter():
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))
    return lambda text: len(tokenizer.encode(text))


def tokens(tasks):
    """The most tokens that each part of a rollout takes, in the whole view and in the compact one."""
    count, table = token_counter(), []
    for task in tasks or (
        "easy",
        "expert",
        "kirana",
        BOUTIQUE,
        "supermarket",
        "drugstore",
        "full_store_audit",
    ):
        figures = {"task": f"`{task}`"}
        views = {"whole": fashionsim.ToolEnvironment(task), "compact": train_grpo.environment(task, count)}
        for view, tools in views.items():
            played = [
                list(map(count, rollout(tools, "heuristic", **row))) for row in train_grpo.rows(task, 8)
            ]
            figures[f"{view} opening"] = max(each[0] for each in played)
            figures[f"{view} answers"] = max(sum(each[2::2]) for each in played)
        figures["calls"] = max(sum(each[1::2]) for each in played)
        table.append(figures | {"completion allowed": train_grpo.completion_tokens(task, count)})
    return table


def main():
    tables = {"rewards": rewards, "tokens": tokens}
    parser = argument_parser(__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("tasks", nargs="*")
    options = parser.parse_args()
    publish(f"grpo_{options.table}", tables[options.table](options.tasks), options.docs)


if __name__ == "__main__":
    main()
