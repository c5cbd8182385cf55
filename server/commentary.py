"""The commentary that goes with each result of an episode whose reset asked for it."""

import logging
from typing import Any

from pydantic import Field

from fashionsim.commentary import Account, Commentator, Quote, commentator_for
from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import InvalidAction
from fashionsim.core.validation import mistakes_in
from fashionsim.server import schemas
from fashionsim.server.baselines import Baselines
from fashionsim.server.event_log import written_tick

_log = logging.getLogger(__name__)


class Commentary(Account):
    step_count: int
    goal: str
    figure: str = Field(description="The member of the grade that counts.")
    standing: float = Field(description="That figure so far.")
    change: float = Field(description="What this step added to it.")
    total_reward: float
    details: dict[str, Any]
    grade: dict[str, Any] | None = Field(description="Once the episode is over.")


class EpisodeCommentary:
    """Made right after a reset. Only the holder of the session's lock calls its methods."""

    def __init__(self, env: Environment[Any, Any], opening: Observation) -> None:
        self._env, self._now, self._total_reward = env, opening, 0.0
        self._standing: float | None = None
        try:
            self._engage(commentator_for(env, opening))
        except Exception:
            self._fall_back()
        self.rivals = Baselines(env, opening)
        self.latest: tuple[int, bytes] = 0, b""
        """The last step's number and its tick, set at one stroke so that reading them needs no lock."""

    def annotated(self, result: str) -> str:
        """The latest result, with its commentary."""
        return f'{result[:-1]},"commentary":{self._commentary}}}'

    def follow(self, action: Any, after: Observation, result: str) -> str:
        """Note a step that has been played, and annotate its result."""
        before, self._now = self._now, after
        self._total_reward += after.reward or 0.0
        try:
            account = self._commentator.account(before, self._env.parse_action(action), after)
            self._commentary = self._comment(account)
        except Exception:
            self._fall_back()  # The step has been played, so its result has to go out.
        result, step_count = self.annotated(result), self._env.state.step_count
        self.latest = step_count, written_tick(0, step_count, action, result)
        return result

    def quote(self, action: dict[str, Any]) -> Quote:
        try:
            if schemas.is_long(action):
                schemas.screen(self._env, action)
            return self._commentator.quote(self._env.parse_action(action), self._now)
        except InvalidAction as refusal:
            return Quote(mistakes=mistakes_in(refusal, action))

    def _engage(self, commentator: Commentator[Any, Any, Any]) -> None:
        self._commentator, self._figure, self._goal = commentator, commentator.figure(), commentator.goal()
        self._commentary = self._comment(Account())

    def _fall_back(self) -> None:
        _log.exception("a commentator failed, and the plain one takes over")
        self._engage(Commentator(self._env, self._now))

    def _comment(self, account: Account) -> str:
        standing = self._commentator.standing(self._now)
        commentary = Commentary(
            **dict(account),
            step_count=self._env.state.step_count,
            goal=self._goal,
            figure=self._figure,
            standing=standing,
            change=0.0 if self._standing is None else standing - self._standing,
            total_reward=self._total_reward,
            details=self._commentator.details(self._now),
            grade=self._env.grade() if self._now.done else None,
        )
        self._standing = standing
        return schemas.dump(commentary)
