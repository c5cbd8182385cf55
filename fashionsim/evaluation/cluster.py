"""Running jobs on a Ray cluster. Workers are sent the loaded task and the policy's code, and read no file."""

import collections
import contextlib
import functools
import importlib.util
import logging
import math
import os
import pickle
import socket
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

import fashionsim
from fashionsim.core.errors import InputError
from fashionsim.core.references import is_users_file
from fashionsim.evaluation.runners import Runner, Shard, ShardResult
from fashionsim.policies.lookup import PolicyLike

# Imported by name, so that mypy gives the same result with or without the extra.
ray: Any = importlib.import_module("ray")
cloudpickle: Any = importlib.import_module("ray.cloudpickle")
ray_constants: Any = importlib.import_module("ray._private.ray_constants")
RayError, RayTaskError = ray.exceptions.RayError, ray.exceptions.RayTaskError

JobT = TypeVar("JobT")
ResultT = TypeVar("ResultT")
_SHARDS_PER_WORKER, _RETRIES, _CONNECT_SECONDS = 4, 5, 10
_UV_SWITCH = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"


class Cluster:
    def __init__(self, threads: int) -> None:
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        if max(cores) < threads and max(cores) > 0:  # a cluster with no cores may yet be scaled up
            raise InputError(f"threads is {threads}, and the cluster's largest node has {max(cores)} cores")
        self._workers = max(1, sum(count // threads for count in cores))
        self._remote = ray.remote(num_cpus=threads, max_retries=_RETRIES)(_run_job)

    def shard_size(self, episodes: int) -> int:
        """The size of a shard that is small enough for every worker to get several."""
        return math.ceil(episodes / (self._workers * _SHARDS_PER_WORKER))

    def play(
        self, runner: Runner, name: str, policy: PolicyLike, shards: Iterable[Shard]
    ) -> Iterator[ShardResult]:
        payload = ray.put(_serialize(runner, name, policy))
        return self._map(payload, f"play policy {name!r}", shards)

    def mapper(
        self, worker: Callable[[JobT], ResultT], purpose: str
    ) -> Callable[[Iterable[JobT]], Iterator[ResultT]]:
        """A function that maps `worker` over jobs. The worker is sent once, and `purpose` is for messages."""
        return functools.partial(self._map, ray.put(cloudpickle.dumps(worker)), purpose)

    def _map(self, payload: object, purpose: str, shards: Iterable[object]) -> Iterator[Any]:
        """The results in order. Ray repeats a job whose worker dies, and its seeds give the same result."""
        pending: collections.deque[object] = collections.deque()
        try:
            for shard in shards:
                pending.append(self._remote.remote(fashionsim.__version__, payload, shard))
                if len(pending) > 2 * self._workers * _SHARDS_PER_WORKER:
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else None
            if isinstance(cause, InputError):
                raise InputError(*cause.problems) from error
            reason = (str(cause or error).strip() or type(error).__name__).splitlines()[-1]
            raise InputError(f"the Ray cluster could not {purpose}: {reason}") from error
        finally:
            for reference in pending:
                ray.cancel(reference)


@contextlib.contextmanager
def connect(address: str, threads: int) -> Iterator[Cluster]:
    """Join a running cluster, and leave it after. A process that has joined one already stays in it."""
    if ray.is_initialized():
        yield Cluster(threads)
        return
    if str(address).startswith("ray://") and importlib.util.find_spec("grpc") is None:
        raise InputError("a ray:// address needs Ray's client: pip install 'ray[client]'")
    _require_listening(address)
    try:
        with contextlib.redirect_stdout(sys.stderr), _without_folder_upload():
            ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError, RayError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield Cluster(threads)
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _without_folder_upload() -> Iterator[None]:
    """Under `uv run`, Ray uploads the whole working folder. Here it does so only if the user asks."""
    # Ray read the variable when it was first imported, which may have been long before.
    was = getattr(ray_constants, _UV_SWITCH, False)
    setattr(ray_constants, _UV_SWITCH, was and _UV_SWITCH in os.environ)
    try:
        yield
    finally:
        setattr(ray_constants, _UV_SWITCH, was)


def _require_listening(address: str) -> None:
    """Ray would retry a wrong address for minutes, and start a cluster of its own for some."""
    if address == "auto":
        return
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port
    except (TypeError, ValueError):
        host = port = None
    if not host or not port:
        raise InputError(f"a Ray address is HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None


def _serialize(runner: Runner, name: str, policy: PolicyLike) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules(policy) if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(functools.partial(runner.play, name, policy)))
    except Exception as error:
        raise InputError(f"policy {name!r} cannot be sent to the cluster: {error}") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules(policy: PolicyLike) -> list[ModuleType]:
    """The user's modules to send by value: those beside the policy's own and in the working folder."""
    if isinstance(policy, str):
        return []
    files = {
        name: Path(file).resolve()
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType)
        and module.__name__ == name
        and (file := str(vars(module).get("__file__"))).endswith(".py")
    }
    home = files.get(getattr(getattr(policy, "decide", policy), "__module__", "").partition(".")[0])
    folders = [Path.cwd(), *([home.parent] if home else [])]
    return [
        sys.modules[name]
        for name, file in files.items()
        if "site-packages" not in file.parts
        and any(map(file.is_relative_to, folders))
        and is_users_file(str(file))
    ]


def _run_job(version: str, payload: bytes, shard: object) -> object:
    if version != fashionsim.__version__:
        raise InputError(f"a Ray worker has fashionsim {fashionsim.__version__}, and this one is {version}")
    return _deserialize(payload)(shard)


@functools.lru_cache(maxsize=1)
def _deserialize(payload: bytes) -> Callable[[object], object]:
    """Cached in each worker, so that its batch and its compiled policy serve every shard."""
    worker: Callable[[object], object] = pickle.loads(payload)
    return worker
