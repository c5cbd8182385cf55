"""The commentary that goes with each result of an episode whose reset asked for it."""

import logging
from typing import Any, NamedTuple

from pydantic import Field

from fashionsim.commentary import Account, Commentator, Quote, commentator_for
from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import InvalidAction
from fashionsim.core.validation import mistakes_in
from fashionsim.server import schemas
from fashionsim.server.baselines import Baselines
from fashionsim.server.event_log import serialize_tick

_log = logging.getLogger(__name__)


class Commentary(Account):
    step_count: int
    goal: str = Field(description="The episode's goal, in a sentence.")
    figure: str = Field(description="The member of the grade that counts.")
    standing: float = Field(description="That figure so far.")
    change: float = Field(description="What this step added to it.")
    total_reward: float = Field(description="The sum of the rewards so far.")
    details: dict[str, Any] = Field(description="Further data for the environment's board.")
    grade: dict[str, Any] | None = Field(description="Once the episode is over.")


class PlayedStep(NamedTuple):
    """A step, kept unserialized for a client that has missed its result."""

    step_count: int
    action: schemas.Action
    observation: Observation
    commentary: str

    def as_tick(self) -> bytes:
        result, _ = schemas.ResultWriter().write(self.observation)
        return serialize_tick(0, self.step_count, self.action, _annotated(result, self.commentary))


def _annotated(result: str, commentary: str) -> str:
    return f'{result[:-1]},"commentary":{commentary}}}'


class EpisodeCommentary:
    """The commentary on one episode, created right after its reset.

    Only the holder of the session's lock calls its methods.
    """

    def __init__(self, env: Environment[Any, Any], opening: Observation) -> None:
        self._env, self._now, self._total_reward = env, opening, 0.0
        self._standing: float | None = None
        try:
            self._use_commentator(commentator_for(env, opening))
        except Exception:
            self._fall_back()
        self.baselines = Baselines(env, opening)
        self.latest: PlayedStep | None = None
        """The last step. It is replaced in one assignment, so reading it needs no lock."""

    def annotated(self, result: str) -> str:
        """Add the latest commentary to a serialized result."""
        return _annotated(result, self._commentary)

    def record(self, action: schemas.Action, after: Observation) -> None:
        """Comment on a step that has just been played."""
        before, self._now = self._now, after
        self._total_reward += after.reward or 0.0
        try:
            account = self._commentator.account(before, self._env.parse_action(action), after)
            self._commentary = self._comment(account)
        except Exception:
            self._fall_back()  # The step has been played, so its result has to go out.
        self.latest = PlayedStep(self._env.state.step_count, action, after, self._commentary)

    def quote(self, action: dict[str, Any]) -> Quote:
        try:
            if schemas.is_long(action):
                schemas.validate_in_chunks(self._env, action)
            return self._commentator.quote(self._env.parse_action(action), self._now)
        except InvalidAction as refusal:
            return Quote(mistakes=mistakes_in(refusal, action))

    def _use_commentator(self, commentator: Commentator[Any, Any, Any]) -> None:
        self._commentator, self._figure, self._goal = commentator, commentator.figure(), commentator.goal()
        self._commentary = self._comment(Account())

    def _fall_back(self) -> None:
        _log.exception("a commentator failed, and the plain one takes over")
        self._use_commentator(Commentator(self._env, self._now))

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
