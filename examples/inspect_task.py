"""A year of running a grocer, as a task for Inspect AI.

    inspect eval examples/inspect_task.py --model PROVIDER/MODEL -T episodes=3 -T horizon_days=90

Needs `pip install inspect-ai`. `-T name=TASK` plays another task, and any other `-T` is one of its settings.
"""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, execute_tools, get_model
from inspect_ai.scorer import Score, mean, scorer, stderr
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef, ToolParams

import fashionsim
from fashionsim.core.tasks import held_out

FIRST_SEED = 1_000_000_000  # as in `fashionsim compare`, which gives the baselines on the same episodes
REPLIES_PER_STEP, REPLIES_SHOWN = 5, 6


def as_tool(env, name, description, parameters):
    async def call(**kwargs: Any) -> str:
        return getattr(env, name)(**kwargs)

    return ToolDef(call, name, description, ToolParams(**parameters))


def recent(messages):
    """The opening and the last few exchanges. A year fits in no context, which is what the notes are for."""
    replies = [at for at, message in enumerate(messages) if message.role == "assistant"]
    return [messages[0], *messages[replies[-REPLIES_SHOWN:][0] :]] if replies else messages


@solver
def run_the_shop(name, settings):
    async def solve(state, generate):
        env = fashionsim.ToolEnvironment(name, **settings)
        state.messages = [ChatMessageUser(content=env.reset(seed=state.metadata["seed"]))]
        tools = [as_tool(env, **each["function"]) for each in env.tools]
        for _ in range(REPLIES_PER_STEP * fashionsim.describe(name, **settings).max_steps):
            state.output = await get_model().generate(recent(state.messages), tools)
            state.messages.append(state.output.message)
            if state.output.message.tool_calls:
                state.messages.extend((await execute_tools(state.messages, tools)).messages)
            else:
                state.messages.append(ChatMessageUser(content="Call `act` or `wait` to go on."))
            if env.done:
                break
        state.store.set("outcome", env.outcome)
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def profit():
    async def score(state, target):
        return Score(value=state.store.get("outcome"))

    return score


@task
def shop(name="grocer-year", episodes=1, **settings):
    samples = [Sample("Run the shop.", metadata={"seed": FIRST_SEED + number}) for number in range(episodes)]
    settings = held_out(name) | settings  # A history would otherwise play its training dates.
    return Task(samples, solver=run_the_shop(name, settings), scorer=profit())
