"""A trained network as a policy, and the file that holds it."""

import datetime
import functools
import hashlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fashionsim import data
from fashionsim.batch.arrays import BatchAction
from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain
from fashionsim.io.saving import FilePath, write_text
from fashionsim.kernels.runtime.jit import Features, Ints
from fashionsim.kernels.runtime.network import HIDDEN, Head, Network
from fashionsim.policies.conventions import Act, CompiledPolicy

FORMAT, FORMAT_VERSION = "fashionsim policy", 2
MAX_BYTES = 4 * 2**20
BASE_RULES = {"history": "newsvendor on the demand model"}
"""The rule that each environment's outputs adjust. A rule that changes takes a new name, and a migration."""
_FIRST_RULE = "original"
"""The name of any other environment's rule, and of every rule in a file of format 1."""
_UNITS = tuple(f"hidden.{unit}" for unit in range(HIDDEN))

_CALENDAR_INPUTS = frozenset(
    {"season", "category_season", "shop.season", "weekday", "category_weekday"}
    | {f"{whose}year_ago{when}" for whose in ("", "category_", "shop_") for when in ("", "_after")}
)

_Value = TypeVar("_Value")
_Float = TypeVar("_Float", bound=np.generic)
_Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Layers(_Part):
    """One head's weights by name. Any that is left out is 0, so a file outlives features that are added."""

    hidden: dict[str, Annotated[tuple[_Weight, ...], Field(min_length=HIDDEN, max_length=HIDDEN)]] = {}
    """The weights from each input to the hidden units."""
    dials: dict[str, dict[str, _Weight]] = {}
    """The weights to each output from the inputs and hidden units. The key is that of stored files."""


class TrainingRecord(_Part):
    """What the weights have seen, and how they were trained."""

    tasks: Annotated[tuple[str, ...], Field(fail_fast=True)] = ()
    start: str = "scratch"
    seed: int = 0
    lessons: int = 0
    generations: int = 0
    kept_generation: int = 0
    first_date: datetime.date | None = None
    """This and the next span the real sales that it, or a policy that it started from, was trained on."""
    last_date: datetime.date | None = None


class _Contents(_Part):
    environment: str
    base_rule: Annotated[str, Field(max_length=200)] = _FIRST_RULE
    trained: TrainingRecord
    networks: dict[str, Layers]


class LearnedPolicy(CompiledPolicy):
    """A network that plays any task of its environment. `train` makes one, and a policy file holds one."""

    def __init__(
        self, environment: str, networks: dict[str, Layers], trained: TrainingRecord, name: str = "trained"
    ) -> None:
        self.environment, self.networks, self.trained, self.__name__ = environment, networks, trained, name
        self._flat_weights: Features | None = None

    @classmethod
    def from_weights(cls, network: Network, weights: Features, trained: TrainingRecord) -> Self:
        # The fewest digits that give each float32 back, and no -0.0, whose sign an editor may drop.
        short, networks = np.array([float(str(each)) + 0.0 for each in weights.astype(np.float32)]), {}
        for head, inputs, hidden, last in layers_of(network, short):
            sources = (*inputs, *_UNITS)
            networks[head.dimension] = Layers(
                hidden=dict(zip(inputs, hidden.tolist(), strict=True)),
                dials={
                    output: dict(zip(sources, row.tolist(), strict=True))
                    for output, row in zip(head.outputs, last, strict=True)
                },
            )
        return cls(network.rules.engine, networks, trained)

    def weights_for(self, sim: Any) -> Features:
        """The weights in the order of the batch's network. Raises `InputError` if they are another's."""
        if (environment := sim.tasks[0].environment) != self.environment:
            raise InputError(
                f"{self.__name__} is a policy for the {self.environment!r} environment, and"
                f" {sim.tasks[0].name} is a task of {environment!r}"
            )
        if self._flat_weights is None:
            self._flat_weights = self._flatten(sim.network().network)
        return self._flat_weights.copy()

    def _flatten(self, network: Network) -> Features:
        weights = np.zeros(count_weights(network), np.float32)
        unknown = set(self.networks) - {head.dimension for head in network.heads}
        for head, inputs, hidden, last in layers_of(network, weights):
            layers, sources = self.networks.get(head.dimension, Layers()), (*inputs, *_UNITS)
            hidden[:] = [layers.hidden.get(name, (0,) * HIDDEN) for name in inputs]
            last[:] = [
                [layers.dials.get(output, {}).get(name, 0) for name in sources] for output in head.outputs
            ]
            unknown |= set(layers.hidden) - set(inputs) | set(layers.dials) - set(head.outputs)
            unknown |= set().union(*layers.dials.values()) - set(sources)
        if unknown:
            raise InputError(
                f"{self.__name__} uses {min(unknown)[:40]!r}, which this release lacks: upgrade fashionsim"
            )
        return weights

    def __call__(self, sim: Any) -> Act:
        weights, bound = self.weights_for(sim)[None, None], sim.network()
        buffers = bound.allocate_for_threads(sim, sim.threads)

        def act(obs: Features, action: BatchAction) -> None:
            bound.act(sim, weights, buffers, action)

        return act

    def play(self, sim: Any, until: Ints, threads: int) -> None:
        weights = self.weights_for(sim)[None, None]
        sim.network().play(sim, weights, until, threads)

    def save(self, path: FilePath) -> None:
        """Write the file atomically."""
        contents = _Contents(
            environment=self.environment,
            base_rule=BASE_RULES.get(self.environment, _FIRST_RULE),
            trained=self.trained,
            networks=self.networks,
        )
        fields = contents.model_dump(mode="json")
        fields = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": _checksum(fields), **fields}
        write_text(path, json.dumps(fields) + "\n")

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Raises `InputError`, with one line."""
        name = os.fspath(path)
        try:
            with Path(path).open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{name}: the policy file cannot be read ({error.strerror})") from None
        if len(raw) > MAX_BYTES:
            raise InputError(f"{name}: is larger than a policy file's limit of {MAX_BYTES // 2**20} MB")
        contents = _parse(raw, name)
        return cls(contents.environment, _on_todays_rule(contents, name), contents.trained, name)


@functools.cache
def shipped(environment: str) -> LearnedPolicy:
    """The pretrained policy that an environment offers as `learned`."""
    return LearnedPolicy.load(Path(data.__file__).parent / "learned" / f"{environment}.json")


def count_weights(network: Network) -> int:
    return sum(math.prod(shape) for head in network.heads for shape in _shapes(network, head))


def layers_of(
    network: Network, weights: NDArray[_Float]
) -> Iterator[tuple[Head, tuple[str, ...], NDArray[_Float], NDArray[_Float]]]:
    """Each head, its inputs, and views of its two layers in a row of weights."""
    at = 0
    for head in network.heads:
        views = []
        for shape in _shapes(network, head):
            views.append(weights[at : at + math.prod(shape)].reshape(shape))
            at += math.prod(shape)
        yield head, network.inputs(head), views[0], views[1]


def _on_todays_rule(contents: _Contents, name: str) -> dict[str, Layers]:
    if contents.base_rule == BASE_RULES.get(contents.environment, _FIRST_RULE):
        return contents.networks
    if (contents.environment, contents.base_rule) == ("history", _FIRST_RULE):
        return {dimension: _onto_the_demand_model(layers) for dimension, layers in contents.networks.items()}
    raise InputError(
        f"{name}: adjusts the base rule {contents.base_rule[:40]!r}, which this release lacks:"
        " upgrade fashionsim"
    )


def _onto_the_demand_model(layers: Layers) -> Layers:
    """Migrate a history's network from the original rule, which forecast by running means.

    The model now supplies the calendar, so those inputs are dropped, or a season would count twice. The
    other inputs and the outputs mean on the new rule what they did on the old.
    """

    def kept(weights: dict[str, _Value]) -> dict[str, _Value]:
        return {source: weight for source, weight in weights.items() if source not in _CALENDAR_INPUTS}

    outputs = {output: kept(weights) for output, weights in layers.dials.items()}
    return Layers(hidden=kept(layers.hidden), dials=outputs)


def _shapes(network: Network, head: Head) -> tuple[tuple[int, int], tuple[int, int]]:
    inputs = len(network.inputs(head))
    return (inputs, HIDDEN), (len(head.outputs), inputs + HIDDEN)


def _checksum(fields: object) -> str:
    """A hash of the values, so that a file may be indented or reordered."""
    plain = json.loads(json.dumps(fields), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _parse(raw: bytes, name: str) -> _Contents:
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: is damaged, or no policy file: it is not JSON ({error})") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise InputError(f"{name}: is not a policy file: `fashionsim train --out` writes one")
    version, checksum = fields.pop("format_version", None), fields.pop("sha256", None)
    if type(version) is int and version > FORMAT_VERSION:
        raise InputError(
            f"{name}: is a policy of format {version}, and this release reads format {FORMAT_VERSION}:"
            " upgrade fashionsim"
        )
    try:
        contents = _Contents.model_validate(fields)
    except ValidationError as error:
        if error.error_count() > 10_000:  # spelling them all out could take gigabytes
            raise InputError(f"{name}: is damaged in {error.error_count():,} places") from None
        raise InputError(f"{name}: is damaged at {explain(error, 1)}") from None
    if version not in range(1, FORMAT_VERSION + 1) or checksum != _checksum(fields):
        raise InputError(f"{name}: is damaged: it has changed since it was written")
    return contents
