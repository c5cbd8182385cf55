"""A retailer's task in memory, with the keys and limits of its TOML file, and loading it from that file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

import fashionsim.data
from fashionsim.core.environment import TaskInfo
from fashionsim.core.tasks import BUNDLED, Task
from fashionsim.core.validation import MAX_SEED, only_format, validate
from fashionsim.io.toml import read_toml

# Within these limits, nothing in the kernels overflows.
MAX_PRODUCTS = 20_000
MAX_FILE_BYTES = 10_000_000
MAX_NAME = 200
MAX_HORIZON = 10_000_000
MAX_LEAD = 3_650
MAX_UNITS = 1_000_000_000
MAX_DAILY_DEMAND = 10_000_000
MAX_PRICE = 1e9
MAX_MONEY = 1e18
MIN_PROMOTION_SCALE = 1e-9
MAX_PROMOTION_SCALE = MAX_PRICE * MAX_DAILY_DEMAND
MAX_ELASTICITY = 20.0
MAX_BUNDLE = 5 * MAX_PRODUCTS

FORMAT_VERSION = 1
DisruptionKind = Literal["demand_collapse", "demand_spike", "supply_delay", "elasticity_shift"]
DISRUPTION_KINDS: tuple[DisruptionKind, ...] = get_args(DisruptionKind)
"""The kinds, in the order of the kernels' codes."""
RewardKind = Literal["sales", "profit"]
POLICIES = ("pass", "random", "heuristic", "planner", "learned")
USUAL_PROMOTION_SCALE = 10.0

_Price = Annotated[float, Field(ge=0, le=MAX_PRICE)]
_Money = Annotated[float, Field(ge=0, le=MAX_MONEY)]
_Units = Annotated[int, Field(ge=0, le=MAX_UNITS)]
_Rate = Annotated[float, Field(ge=0, le=MAX_DAILY_DEMAND)]
_Lead = Annotated[float, Field(ge=0, le=MAX_LEAD)]
_Chance = Annotated[float, Field(ge=0, le=1)]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _flags_are_not_numbers(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and info.field_name not in ("bundle", "stock_at_cost"):
            raise ValueError("cannot be true or false")
        return value


class Product(_Keys):
    name: str = Field(min_length=1, max_length=MAX_NAME)
    stock: _Units
    max_inventory: _Units
    cost: _Price
    holding_cost: _Price = 0.0
    demand_luxury: _Rate = 0.0
    demand_budget: _Rate
    elasticity: float = Field(default=1.0, ge=0, le=MAX_ELASTICITY)
    price_luxury: _Price | None = None
    price_budget: _Price
    min_price: _Price | None = None
    max_price: _Price | None = None
    lead_mean: _Lead | None = None
    lead_spread: _Lead | None = None
    promotion_scale: float = Field(
        default=USUAL_PROMOTION_SCALE, ge=MIN_PROMOTION_SCALE, le=MAX_PROMOTION_SCALE
    )

    @property
    def demands(self) -> tuple[float, float]:
        return self.demand_luxury, self.demand_budget

    @property
    def prices(self) -> tuple[float, float]:
        """The opening prices, luxury first."""
        return self.price_budget if self.price_luxury is None else self.price_luxury, self.price_budget

    @property
    def bounds(self) -> tuple[float, float]:
        low = min(self.prices) if self.min_price is None else self.min_price
        return low, max(self.prices) if self.max_price is None else self.max_price

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        (low, high), faults = self.bounds, []
        if self.stock > self.max_inventory:
            faults.append(f"stock {self.stock} is above max_inventory {self.max_inventory}")
        if min(self.prices) < low:
            faults.append(f"the opening price {min(self.prices):g} is below min_price {low:g}")
        if max(self.prices) > high:
            faults.append(f"the opening price {max(self.prices):g} is above max_price {high:g}")
        given_away = any(
            rate > 0 and not price for rate, price in zip(self.demands, self.prices, strict=True)
        )
        if given_away and high > 0 and self.elasticity > 0:
            faults.append("demand cannot scale from an opening price of 0: set a price, or elasticity = 0")
        if faults:
            raise ValueError(f"for {self.name!r}, {'; '.join(faults)}")
        return self


class Scenario(_Keys):
    """A retailer task in memory, with the keys of its TOML file."""

    environment: ClassVar[str] = "multichannel"

    format_version: Annotated[int, only_format(FORMAT_VERSION)] = FORMAT_VERSION
    name: str = Field(min_length=1, max_length=300)
    description: str = Field(default="A multi-channel shop.", max_length=2_000)
    version: str = Field(default="v0", max_length=50)
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    cash: _Money
    cash_floor: float = Field(default=-100.0, le=MAX_MONEY, allow_inf_nan=True)
    reward: RewardKind = "sales"
    stock_at_cost: bool = False
    stockout_penalty: _Price = 2.0
    order_fee: _Price = 0.0
    bundle: bool = False
    reliability: _Chance = 1.0
    lead_mean: _Lead = 1.0
    lead_spread: _Lead = 0.0
    disruption_rate: _Chance = 0.0
    disruption_kinds: tuple[DisruptionKind, ...] = DISRUPTION_KINDS[:3]
    baseline_profit: _Money | None = None
    products: tuple[Product, ...] = Field(max_length=MAX_PRODUCTS)

    @property
    def info(self) -> TaskInfo:
        return TaskInfo(
            name=self.name,
            environment=self.environment,
            description=self.description,
            horizon=self.horizon,
            max_steps=self.horizon,
            version=self.version,
            default_seed=self.seed,
            policies=POLICIES,
        )

    @property
    def product_names(self) -> tuple[str, ...]:
        return tuple(product.name for product in self.products)

    @property
    def target_profit(self) -> float:
        """`baseline_profit`, or else half of the margin on all demand at the opening prices."""
        if self.baseline_profit is not None:
            return self.baseline_profit
        daily = sum(
            rate * max(price - product.cost, 0.0)
            for product in self.products
            for rate, price in zip(product.demands, product.prices, strict=True)
        )
        return daily * self.horizon / 2

    @property
    def max_holding_cost(self) -> float:
        """The cost of holding full storage for the whole horizon."""
        return self.horizon * sum(product.holding_cost * product.max_inventory for product in self.products)

    def lead_of(self, product: Product) -> tuple[float, float]:
        """Return the mean and the standard deviation of a product's lead time."""
        mean = self.lead_mean if product.lead_mean is None else product.lead_mean
        return mean, self.lead_spread if product.lead_spread is None else product.lead_spread

    @field_validator("products", mode="before")
    @classmethod
    def _counted_first(cls, products: object) -> object:
        """Check the count first. Pydantic's own limit counts only valid entries, and reports all the rest."""
        if isinstance(products, list | tuple) and len(products) > MAX_PRODUCTS:
            raise ValueError(f"has {len(products):,} entries, and the limit is {MAX_PRODUCTS:,}")
        return products

    @field_validator("products")
    @classmethod
    def _named_once(cls, products: tuple[Product, ...]) -> tuple[Product, ...]:
        if not products:
            raise ValueError("needs at least one [[products]] table")
        repeated = [name for name, count in Counter(each.name for each in products).items() if count > 1]
        if repeated:
            raise ValueError(f"more than one product is named {', '.join(map(repr, repeated[:10]))}")
        return products

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        faults = []
        if len(set(self.disruption_kinds)) < len(self.disruption_kinds):
            faults.append("disruption_kinds names a kind twice")
        if self.disruption_rate > 0 and not self.disruption_kinds:
            faults.append("a disruption_rate above 0 needs at least one of disruption_kinds")
        if self.cash < self.cash_floor:
            faults.append(f"cash {self.cash:g} opens below cash_floor {self.cash_floor:g}")
        if faults:
            raise ValueError("; ".join(faults))
        return self


def load_scenario(task: Task, **settings: object) -> Scenario:
    """Load a bundled name, a TOML file or a `Scenario`, with `settings` overriding its keys."""
    if isinstance(task, Scenario):
        if not settings:
            return task
        return validate(Scenario, dict(task) | settings, task.name, settings)
    path = scenario_file(task)
    keys = {"name": path.stem} | read_toml(path, MAX_FILE_BYTES)
    return validate(Scenario, keys | settings, str(path), settings)


def scenario_file(task: Any) -> Path:
    if isinstance(task, str) and task in BUNDLED:
        return Path(fashionsim.data.__file__).with_name(f"{task}.toml")
    return Path(task)
