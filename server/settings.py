"""The server's settings. The command line reads their defaults, so this module imports little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from fashionsim.core.environment import Environment
    from fashionsim.core.tasks import Task

Source: TypeAlias = "Task | Callable[[], Environment]"


@dataclass(frozen=True)
class Settings:
    """The options of `create_app`, which are also the flags of `fashionsim serve`."""

    tasks: Sequence[Source] = ()
    """Names, paths, or functions that make an environment. The first is the default task."""
    hide_state: bool = False
    max_sessions: int = 1024
    idle_timeout: float = 3600.0
    """The seconds after which an unused session expires."""
    fresh_episodes: bool = False
    """Whether a reset with no seed plays a new episode of the five retailers too, as of every other task."""
    allowed_origins: Sequence[str] = ()
    """Proxies in front of the server and other sites that may use it, such as "https://shop.example"."""
