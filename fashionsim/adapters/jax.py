"""A shop's history as a JAX environment, for `jit`, `vmap`, `scan` and `grad`. Needs the `jax` extra.

It traces the functions of `kernels/history/rules.py`, which the compiled engine runs too. Like that engine's
drivers it only feeds them. Its rings of orders and arrivals are shift registers, with the newest row first.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fashionsim.core.errors import InputError, InvalidAction
from fashionsim.core.tasks import Task, make_batch
from fashionsim.core.validation import checked_flag
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.params import opening_counts
from fashionsim.kernels.forecast import (
    Baseline,
    Calibration,
    Forecast,
    PeriodFactors,
    Windows,
    demand_variance,
    forecast_over,
)
from fashionsim.kernels.history import rules
from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    CATEGORY,
    CHECKPOINT,
    DUE_BANDS,
    FAR_FUTURE,
    FIRST_CALIBRATION,
    FIRST_LONG_RUN,
    FIRST_WINDOW,
    ON_SHELF,
    PRODUCT,
    RECENT,
    WEEK,
    Observation,
)
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.lookups import (
    season_row,
    until_order_day,
    weekday_and_day_of_year,
    weekday_row,
)
from fashionsim.kernels.history.rules import NEVER, Inventory, Means, Sales, Supply, Terms, positive
from fashionsim.kernels.runtime.intrinsics import row_of

try:
    import jax
    import jax.numpy as jnp
    from jax.typing import ArrayLike
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{error}: install the jax extra, with pip install ".[jax]" in a clone'
    ) from error

_Tree = TypeVar("_Tree")


class JaxState(NamedTuple):
    """One episode. Each array but the first three ends with an axis of products."""

    key: jax.Array
    start: jax.Array  # in periods from the history's first date
    step: jax.Array
    inventory: Inventory
    means: Means
    baseline: Baseline
    orders: jax.Array  # the open ones, by how long ago they were placed
    leads: jax.Array  # what each of those will take, or NEVER
    arrivals: jax.Array  # by how long ago they came
    recent: Sales  # of the last seven periods


_Transition = tuple[JaxState, Observation, jax.Array, jax.Array]


class JaxEnv:
    """One env of a history, as pure functions. Use `jax.vmap` for more.

    It takes the keywords of `make_batch`, but `autoreset` is off unless asked for. Values are float32, or
    float64 if JAX's 64-bit mode is on when the env is made.

    Attributes:
        products: The products' ids, in the order of every array.
        params: `sim.params` of the task, without the scenario axis.
        horizon: The steps in an episode.
    """

    def __init__(self, task: Task = "supermarket", *, autoreset: bool = False, **keywords: Any) -> None:
        sim = make_batch(task, **keywords)
        if not isinstance(sim, HistoryBatch):
            raise InputError(
                f"JaxEnv needs a sales history, such as supermarket, and {sim.tasks[0].name} is not one"
            )
        if sim.num_envs != 1:
            raise InputError("JaxEnv is one env: leave out num_envs, and use jax.vmap over reset and step")
        self.products, self.horizon = sim.products, sim.tasks[0].max_steps
        self.params = row_of(sim.params, 0)
        self._autoreset, self._seed = checked_flag("autoreset", autoreset), int(sim.state.clock["seed"][0])
        self._float, self._lengths, params = jnp.result_type(float), sim.sizes.lengths, sim.kernel_params

        settings = params.settings[0]
        self._settings = SimpleNamespace(**dict(zip(settings.dtype.names, settings.item(), strict=True)))
        # The engine's allowance for rounding in a number of packs is too fine for float32.
        per_pack = np.minimum(sim.terms.per_pack, (1 - 4 * float(np.finfo(self._float).eps)) / sim.terms.pack)
        self._terms = Terms._make(self._array(column[0]) for column in sim.terms._replace(per_pack=per_pack))
        by_product = (
            "demand",
            "prices",
            "gaps",
            "recorded",
            "checkpoints",
            "priors",
            "weekdays",
            "seasons",
            "opening",
        )
        self._tables = SimpleNamespace(
            **{name: self._array(sim.sizes.from_tiles(getattr(params, name))[0]) for name in by_product},
            **{name: self._array(getattr(params, name)[0]) for name in ("shop_weekdays", "shop_seasons")},
            **{
                name: self._array(_by_product(getattr(params, name), len(self.products)))
                for name in ("outlook", "external")
            },
            outlook_row=jnp.asarray(params.outlook_row[0]),
        )
        self._counts = _OpeningCounts(sim, self._float)
        # Outside `jit`, JAX would compile and run their hundreds of operations one by one.
        self._compiled_reset, self._compiled_step = jax.jit(self._reset), jax.jit(self._step)

    def reset(self, key: jax.Array | None = None) -> tuple[JaxState, Observation]:
        """Open an episode, and return `state, obs`. Without a key, the env's `seed` gives one."""
        opened: tuple[JaxState, Observation] = self._compiled_reset(
            jax.random.key(self._seed) if key is None else key
        )
        return opened

    def step(self, state: JaxState, orders: ArrayLike) -> _Transition:
        """Play a period, and return `state, obs, reward, done`. `orders` and `reward` are (products,).

        Traced code cannot refuse a value, so an order below 0, or NaN, is no order. Rounding to minimums and
        packs passes gradients straight through. A finished episode stays as it is and earns nothing, or with
        `autoreset` gives way at once to a new one.
        """
        orders = jnp.asarray(orders, self._float)
        if orders.shape != (len(self.products),):
            raise InvalidAction(
                f"orders must have shape ({len(self.products)},), not {orders.shape}: for more, use jax.vmap"
            )
        stepped: _Transition = self._compiled_step(state, orders)
        return stepped

    def _reset(self, key: jax.Array) -> tuple[JaxState, Observation]:
        state = self._open(key)
        return state, self._observe(state)

    def _step(self, state: JaxState, orders: jax.Array) -> _Transition:
        playing, (after, reward) = state.step < self.horizon, self._advance(state, orders)
        after = _choose(playing, after, state)
        done = after.step >= self.horizon
        if self._autoreset:
            after = _choose(done, self._open(jax.random.fold_in(state.key, self.horizon)), after)
        return after, self._observe(after), jnp.where(playing, reward, 0.0), done

    def _observe(self, state: JaxState) -> Observation:
        """The observation, with the names and shapes that `sim.split` gives for one env."""
        settings, terms, tables = self._settings, self._terms, self._tables
        inventory, means, date = state.inventory, state.means, state.start + state.step
        weekday, day_of_year = weekday_and_day_of_year(settings, date)
        delivery_day = weekday_row(settings, state.start, state.step + self.params.lead_time)
        weekdays = tables.weekdays[:, delivery_day, np.arange(len(self.products))]
        seasons, shop_season = jnp.ones((2, len(self.products)), self._float), jnp.ones((), self._float)
        if len(tables.seasons):
            season = season_row(settings, state.start, state.step)
            seasons = jnp.where(season >= 0, tables.seasons[season], 1.0)
            shop_season = jnp.where(season >= 0, tables.shop_seasons[season], 1.0)
        forecast = self._forecast(state, state.baseline)
        total = forecast.means.lead + forecast.means.cycle
        features = {
            "day": state.step,
            "periods_left": self.horizon - state.step,
            "periods_to_order_day": until_order_day(settings, date),
            "weekday": weekday,
            "day_of_year": day_of_year,
            "shop_weekdays": tables.shop_weekdays[
                weekday_row(settings, state.start, state.step + np.arange(WEEK))
            ],
            "shop_season": shop_season,
            "stock": inventory.stock,
            "on_order": positive(inventory.on_order),
            "waiting": inventory.waiting,
            "expiring": self._expiring(state),
            "pace": means.pace,
            "quick_mean": means.quick_mean,
            "slow_mean": means.slow_mean,
            "spread": _safe_sqrt(means.variance),
            "slow_spread": _safe_sqrt(means.slow_variance),
            "periods_on_sale": date - terms.launched,
            "product_weekday": weekdays[PRODUCT],
            "category_weekday": weekdays[CATEGORY],
            "product_season": seasons[PRODUCT],
            "category_season": seasons[CATEGORY],
            "stock_by_age": self._stock_by_age(state),
            "orders_by_due": self._orders_by_due(state),
            "recent_sales": state.recent.units[::-1],
            "recent_sold_out": state.recent.sold_out[::-1],
            "lead_demand": forecast.means.lead,
            "cycle_demand": forecast.means.cycle,
            "demand_spread": _safe_sqrt(demand_variance(total, forecast.lumpiness, forecast.doubt)),
        }
        return Observation._make(jnp.asarray(features[name], self._float) for name in Observation._fields)

    def _outlook_row(self, state: JaxState) -> jax.Array:
        return jnp.asarray(self._tables.outlook_row[state.start - self._settings.first_start] + state.step)

    def _opening(self, start: jax.Array) -> tuple[Baseline, Calibration]:
        rows = self._tables.opening[start - self._settings.first_start]
        return Baseline._make(rows[:FIRST_CALIBRATION]), Calibration._make(
            rows[FIRST_CALIBRATION:FIRST_LONG_RUN]
        )

    def _forecast(self, state: JaxState, baseline: Baseline) -> Forecast:
        settings, tables, row = self._settings, self._tables, self._outlook_row(state)
        factors = Windows._make(tables.outlook[row, FIRST_WINDOW:])
        external = Windows._make(tables.external[row] if settings.has_external else self._zeros(len(factors)))
        return forecast_over(
            baseline, rules.memory_of(settings), self._opening(state.start)[1], factors, external
        )

    def _sampled_demand(self, state: JaxState, factor: jax.Array) -> jax.Array:
        """As `lookups.sampled_demand`, from JAX's own generator. Its keys come after those of the steps."""

        def multiplier(key: jax.Array, variance: jax.Array) -> jax.Array:
            shape = 1 / jnp.clip(variance, 1e-9, 1e6)
            return jax.random.gamma(key, shape, dtype=self._float) / shape

        opening = self._forecast(state, self._opening(state.start)[0])
        level_key, key = jax.random.split(jax.random.fold_in(state.key, self.horizon + 1))
        lump_key, count_key = jax.random.split(jax.random.fold_in(key, state.step))
        if self._settings.is_poisson:
            level = self._opening(state.start)[0].long_run
            opening = opening._replace(level=level, lumpiness=jnp.ones_like(level), doubt=self._zeros())
        mean = opening.level * factor * multiplier(level_key, opening.doubt)
        mean *= multiplier(lump_key, (opening.lumpiness - 1) / jnp.maximum(mean, 1e-9))
        return jax.random.poisson(count_key, mean).astype(self._float)

    def _array(self, values: NDArray[Any]) -> jax.Array:
        return jnp.asarray(values, self._float)

    def _zeros(self, *rows: int) -> jax.Array:
        return jnp.zeros((*rows, len(self.products)), self._float)

    def _open(self, key: jax.Array) -> JaxState:
        settings, terms, tables, (start_key, key) = (
            self._settings,
            self._terms,
            self._tables,
            jax.random.split(key),
        )
        offset = jax.random.randint(start_key, (), 0, settings.starts)
        start = settings.first_start + offset

        # Bring the latest checkpoint's means up to date with the last week's records.
        rows = start - settings.first_row - 1 - np.arange(RECENT)
        checkpoint, recorded = (start - settings.first_row) // CHECKPOINT, (rows >= 0)[:, None]
        sales = tables.recorded if settings.has_gaps and len(tables.recorded) else tables.demand
        recent = Sales(*(jnp.where(recorded, table[rows], 0.0) for table in (sales, tables.gaps)))
        means = Means._make(tables.checkpoints[checkpoint])
        for age in reversed(range(RECENT)):
            shares, gap = rules.smoothing_on(settings, terms, start - 1 - age), recent.sold_out[age]
            later = rules.smooth(terms, means, shares, Sales(recent.units[age], gap), gap)
            means = _choose(rows[age] >= checkpoint * CHECKPOINT, later, means)
        if settings.has_priors:
            means = rules.with_prior(settings, terms, means, start, tables.priors[offset], 1.0)

        counted = self._counts.units(offset, ON_SHELF, ON_SHELF)
        stock = jnp.where(
            self._counts.counted[offset], counted, rules.uncounted_stock(settings, terms, means, start)
        )
        inventory = Inventory(stock, self._counts.units(offset, 0, FAR_FUTURE), self._zeros(), stock)
        orders, arrivals = self._zeros(self._lengths["lead"] - 1), self._zeros(self._lengths["life"])
        return JaxState(
            key,
            start,
            jnp.zeros_like(start),
            inventory,
            means,
            self._opening(start)[0],
            orders,
            orders,
            arrivals,
            recent,
        )

    def _advance(self, state: JaxState, wanted: jax.Array) -> tuple[JaxState, jax.Array]:
        settings, terms, tables, date = self._settings, self._terms, self._tables, state.start + state.step
        row, offset = date - settings.first_row, state.start - settings.first_start
        supplied, supply = self._supply(state, wanted)
        price, gap = tables.prices[row * settings.has_prices], tables.gaps[row * settings.has_gaps]
        demand, now = (
            tables.demand[row],
            PeriodFactors._make(tables.outlook[self._outlook_row(state), :FIRST_WINDOW]),
        )
        if settings.is_sampled:
            demand, price, gap = self._sampled_demand(state, now.factor), now.price, self._zeros()

        inventory, flows, sales = rules.period(terms, state.inventory, supply, demand, price)
        inventory, flows = rules.write_down(settings, terms, date, inventory, flows)
        calibration = self._opening(state.start)[1]
        baseline = rules.learn(settings, terms, state.baseline, now, calibration, sales, gap, price)
        reward = rules.profit(terms, flows, inventory.waiting)
        means = rules.smooth(terms, state.means, rules.smoothing_on(settings, terms, date), sales, gap)
        if settings.has_priors:
            means = rules.with_prior(settings, terms, means, date + 1, tables.priors[offset], 0.0)

        last, never_coming = (
            state.step + 1 >= self.horizon,
            jnp.where(supplied.leads == NEVER, supplied.orders, 0.0),
        )
        reward -= jnp.where(
            last, rules.closing_loss(settings, terms, date, inventory, never_coming.sum(axis=0)), 0.0
        )
        inventory = inventory._replace(waiting=jnp.where(last, 0.0, inventory.waiting))
        baseline = Baseline._make(jnp.where(last, 0.0, field) for field in baseline)
        recent = Sales._make(_pushed(*pair)[:-1] for pair in zip(sales, state.recent, strict=True))
        return supplied._replace(
            step=state.step + 1, inventory=inventory, means=means, baseline=baseline, recent=recent
        ), reward

    def _supply(self, state: JaxState, wanted: jax.Array) -> tuple[JaxState, Supply]:
        """Place the orders and take what is due. Returns the state with its rings moved on."""
        settings, terms = self._settings, self._terms
        order_day = until_order_day(settings, state.start + state.step) == 0
        wanted = jnp.where(order_day & (wanted >= 0), jnp.minimum(wanted, MAX_ORDER), 0.0)
        constant = jax.lax.stop_gradient(wanted)
        ordered, lead = rules.whole_packs(terms, constant, 0.0) + (wanted - constant), terms.lead_time
        if settings.unreliable:
            draws = jax.random.uniform(
                jax.random.fold_in(state.key, state.step), (2, len(wanted)), self._float
            )
            lead = rules.actual_lead_time(settings, terms, draws[0], draws[1])
            if settings.sees_lost_orders:
                ordered = jnp.where(lead == NEVER, 0.0, ordered)

        orders, leads = _pushed(ordered, state.orders), _pushed(lead, state.leads)
        ages = np.arange(len(orders))[:, None]
        came = jnp.where(leads == ages, orders, 0.0)
        lost = jnp.where(ages == self.params.lead_time + settings.lead_spread, orders - came, 0.0)
        arrived = came.sum(axis=0) + self._counts.units(
            state.start - settings.first_start, state.step, state.step
        )

        arrivals = _pushed(arrived + jnp.where(state.step == 0, state.inventory.stock, 0.0), state.arrivals)[
            :-1
        ]
        aged = arrivals[np.clip(self.params.shelf_life - 1, 0, len(arrivals) - 1), np.arange(len(wanted))]
        moved = state._replace(orders=(orders - came - lost)[:-1], leads=leads[:-1], arrivals=arrivals)
        return moved, Supply(ordered - lost.sum(axis=0), arrived, aged)

    def _expiring(self, state: JaxState) -> jax.Array:
        life, window = self.params.shelf_life, self.params.lead_time + self._settings.order_every
        left, inventory = life - 1 - np.arange(len(state.arrivals))[:, None], state.inventory
        soon = jnp.where((left >= 1) & (left <= window), state.arrivals, 0.0).sum(axis=0)
        opening = jnp.where(life <= window, inventory.stock, 0.0)
        return jnp.where(
            life > 0,
            jnp.where(state.step == 0, opening, positive(inventory.stock - inventory.young + soon)),
            0.0,
        )

    def _stock_by_age(self, state: JaxState) -> jax.Array:
        """The stock is the latest arrivals, so what they leave of it is older.

        Only the opening's has age 0.
        """
        stock = state.inventory.stock
        older = [
            jnp.where(state.step > 0, positive(stock - state.arrivals[: age - 1].sum(axis=0)), 0.0)
            for age in AGE_BANDS[1:]
        ]
        return jnp.stack(
            [
                positive(these - rest)
                for these, rest in zip([stock, *older], [*older, self._zeros()], strict=True)
            ]
        )

    def _orders_by_due(self, state: JaxState) -> jax.Array:
        due = self.params.lead_time - 1 - np.arange(len(state.orders))[:, None]
        band_of, offset = (
            np.searchsorted(DUE_BANDS[1:], due, side="right"),
            state.start - self._settings.first_start,
        )
        return jnp.stack(
            [
                jnp.where(band_of == band, state.orders, 0.0).sum(axis=0)
                + self._counts.units(offset, state.step + first, state.step + stop - 1)
                for band, (first, stop) in enumerate(
                    zip(DUE_BANDS, (*DUE_BANDS[1:], FAR_FUTURE), strict=True)
                )
            ]
        )


class _OpeningCounts:
    """The rows of `stock.csv` that episodes open with.

    One start's are a slice of fixed length, and a mask.
    """

    def __init__(self, sim: HistoryBatch, dtype: np.dtype[Any]) -> None:
        counted, starts, counts = opening_counts(sim.scenarios[0])
        self.counted, self._zeros = jnp.asarray(counted), jnp.zeros(len(sim.products), dtype)
        self._edges = jnp.asarray(np.searchsorted(starts, np.arange(len(counted) + 1)))
        self._most = int(np.bincount(starts).max(initial=0))
        self._product, self._due = jnp.asarray(counts["product"]), jnp.asarray(counts["due"])
        self._units = jnp.asarray(counts["units"], dtype)

    def units(self, offset: jax.Array, soonest: ArrayLike, latest: ArrayLike) -> jax.Array:
        """By product, what is due from one step to another in the episode of the `offset`th start."""
        if not self._most:
            return self._zeros
        rows = self._edges[offset] + np.arange(self._most)
        wanted = (rows < self._edges[offset + 1]) & (self._due[rows] >= soonest) & (self._due[rows] <= latest)
        return self._zeros.at[self._product[rows]].add(jnp.where(wanted, self._units[rows], 0.0))


def _by_product(blocks: NDArray[Any], products: int) -> NDArray[Any]:
    """From (tiles, blocks, rows, columns, lanes) to (rows, columns, products)."""
    tiles, count, rows, columns, lanes = blocks.shape
    return blocks.transpose(2, 3, 0, 1, 4).reshape(rows, columns, tiles * count * lanes)[..., :products]


def _pushed(newest: jax.Array, rows: jax.Array) -> jax.Array:
    return jnp.concatenate([newest[None], rows])


def _choose(condition: jax.Array, chosen: _Tree, otherwise: _Tree) -> _Tree:
    return cast(_Tree, jax.tree.map(lambda one, other: jnp.where(condition, one, other), chosen, otherwise))


def _safe_sqrt(values: jax.Array) -> jax.Array:
    """The plain root's gradient at 0 is infinite, and would turn every gradient into NaN."""
    return jnp.where(values > 0, jnp.sqrt(jnp.where(values > 0, values, 1.0)), 0.0)
