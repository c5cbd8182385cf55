"""An environment that the server has never heard of, whose slow parts wait until a test lets them go.

`python -m tests.server.toy GATES [MAX_SESSIONS IDLE_TIMEOUT]` serves it.
"""

import copy
import sys
import time
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from fashionsim.core.environment import Environment, Observation, TaskInfo
from fashionsim.core.errors import InvalidAction

STEPS = 20


class Deposit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    coins: int = Field(default=0, ge=0, le=1000)


class Jar(Observation):
    coins: int

    def to_text(self, catalog=None):
        return f"The jar holds {self.coins} coins."


class CoinJar(Environment):
    """It opens with as many coins as its seed."""

    action_type, observation_type = Deposit, Jar

    def __init__(self, name, gates):
        policies = ("heuristic", "gated", "broken")
        super().__init__(
            TaskInfo(
                name=name,
                environment="toy",
                description="Fill a jar.",
                horizon=STEPS,
                max_steps=STEPS,
                default_seed=5,
                policies=policies,
            )
        )
        self.gates, self.coins = gates, 0

    def wait_at(self, gate):
        (self.gates / f"{gate}.reached").touch()
        while not (self.gates / f"{gate}.open").exists():
            time.sleep(0.005)

    def _begin(self, seed, episode):
        if self.task.name == "gated_reset":
            self.wait_at("reset")
        self.coins = seed
        return Jar(coins=self.coins, metadata={"episode": episode})

    def _apply(self, action):
        if action.coins == 13:
            raise InvalidAction("thirteen coins are unlucky")
        if action.coins == 666:
            raise ZeroDivisionError
        coins = self.coins + action.coins
        if self.task.name == "gated_step":
            self.wait_at("step")
        if self.task.name == "laboured":
            # Long enough to be given a thread, where an unguarded second step would lose these coins.
            until = time.thread_time() + 0.005
            while time.thread_time() < until:
                pass
        self.coins = coins
        return Jar(coins=coins, reward=action.coins, done=self._step_count + 1 == STEPS)

    def hidden_state(self):
        return {"secret": self.coins}

    def totals(self):
        return {"return": self.coins, "profit": self.coins}

    def has_fixed_seed(self):
        return True

    def pass_action(self):
        return Deposit()

    def example_action(self):
        return Deposit(coins=1)

    def player(self, policy):
        def play(observation):
            if policy == "gated":
                self.wait_at("policy")
            if policy == "broken":
                raise KeyError
            return Deposit(coins=2)

        return play

    def clone(self):
        return copy.copy(self)


def serve(gates, max_sessions=1024, idle_timeout=3600):
    from fashionsim.server.app import create_app, listen, run
    from fashionsim.server.settings import Settings

    names = ("jar", "laboured", "gated_reset", "gated_step")
    tasks = [lambda name=name: CoinJar(name, Path(gates)) for name in names]
    limits = {"max_sessions": int(max_sessions), "idle_timeout": float(idle_timeout)}
    settings = Settings(tasks, **limits)
    run(create_app(settings), listen("127.0.0.1", 0))


if __name__ == "__main__":
    serve(*sys.argv[1:])
