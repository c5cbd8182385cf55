"""A year of running a grocer, as an environment for verifiers.

    env = load_environment(episodes=3, horizon_days=90)
    env.evaluate_sync(vf.ClientConfig(api_base_url=URL, api_key_var="OPENAI_API_KEY"), MODEL)

Needs `pip install verifiers`. `name` chooses another task, and any other keyword is one of its settings.
"""

import json

import verifiers as vf
from datasets import Dataset

import fashionsim
from fashionsim.core.tasks import held_out

FIRST_TEST_SEED = 1_000_000_000  # as in `fashionsim compare`, which gives the baselines on the same episodes
REPLIES_PER_STEP, REPLIES_SHOWN = 5, 6


class ShopEnv(vf.MultiTurnEnv):
    def __init__(self, name, settings, **options):
        # A history trains on its earlier dates, and is evaluated on those that it holds out.
        self._name, self._settings = name, {"train": settings, "test": held_out(name) | settings}
        tools = [vf.Tool(**each["function"]) for each in fashionsim.ToolEnvironment(name, **settings).tools]
        steps = max(fashionsim.describe(name, **each).max_steps for each in self._settings.values())
        super().__init__(tool_defs=tools, max_turns=REPLIES_PER_STEP * steps, **options)

    async def setup_state(self, state):
        state["shop"] = fashionsim.ToolEnvironment(self._name, **self._settings[state["info"]["split"]])
        state["prompt"] = [vf.UserMessage(content=state["shop"].reset(seed=state["info"]["seed"]))]

    async def env_response(self, messages, state, **kwargs):
        answers = [
            vf.ToolMessage(tool_call_id=call.id, content=self._answer(state["shop"], call))
            for call in messages[-1].tool_calls or ()
        ]
        if state["shop"].done:
            state["final_env_response"] = answers
        return answers or [vf.UserMessage(content="Call `act` or `wait` to go on.")]

    async def get_prompt_messages(self, state):
        """The opening and the last few exchanges. A year fits in no context, hence the notes."""
        messages = await super().get_prompt_messages(state)
        replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
        return [messages[0], *messages[replies[-REPLIES_SHOWN:][0] :]] if replies else messages

    def _answer(self, shop, call):
        if call.name not in [tool.name for tool in self.tool_defs]:
            return f"There is no tool {call.name!r}."
        try:
            arguments = dict(json.loads(call.arguments or "{}"))
        except (ValueError, TypeError):
            return "The arguments must be a JSON object."
        return getattr(shop, call.name)(**arguments)


def gain(state):
    """The gain over doing nothing, as a share of the shop's opening worth."""
    return state["shop"].get_reward()


def profit(state):
    return state["shop"].outcome


def rows(split, first_seed, count):
    infos = [{"split": split, "seed": first_seed + number} for number in range(count)]
    return Dataset.from_list([{"question": "Run the shop.", "info": info} for info in infos])


def load_environment(name="grocer-year", episodes=10, training_episodes=1000, **settings):
    return ShopEnv(
        name,
        settings,
        dataset=rows("train", 0, training_episodes),
        eval_dataset=rows("test", FIRST_TEST_SEED, episodes),
        rubric=vf.Rubric(funcs=[gain, profit], weights=[1.0, 0.0]),
    )
