// The board for a shop's history: its figures, and the table of products from which an order is built.

import { Amounts, basketList } from "./basket.js";
import { seriesOf, sparkline } from "./charts.js";
import { badge, bullets, button, dim, fill, glossary, h, twoLines } from "./dom.js";
import { count, money, number, percent, sum, tenths, toneOf, whole, words } from "./format.js";
import { figure, tablePanel, text } from "./table.js";

const NEVER = Number.MAX_VALUE;
const calendar = new Intl.DateTimeFormat("en-GB", {
  weekday: "short",
  day: "numeric",
  month: "short",
  year: "numeric",
  timeZone: "UTC",
});
const DAY_MS = 86_400_000;

/** That of the period on the clock. Once the episode is over, the observation's is one beyond the last. */
function dateOf({ date, step, terms }) {
  const daysBack = step < terms.horizon ? 0 : terms.period === "day" ? 1 : 7;
  return calendar.format(Date.parse(date) - daysBack * DAY_MS).replace(",", "");
}

const amount = (value) => (Math.abs(value) < 1000 ? money(value) : whole(value));
const isOut = (shelf) => !shelf.stock && !shelf.launches_in && !(shelf.ends_in < 0);
const orBlank = (value) => (value ? tenths(value) : "");

export default function historyView(episode, page) {
  const now = () => episode.observation;
  const { terms, catalog: products } = now();
  const catalog = new Map(products.map((row) => [row.product, row]));
  const basket = new Basket(episode, catalog, page);
  const unit = words(terms.period);
  const points = [];

  function record() {
    const { step, takings, stock_value: stock } = now();
    const before = points.at(-1);
    // A fast run may skip steps, and then what one of them took is not known.
    const gained = (name) => (before?.at === step - 1 ? takings[name] - before.takings[name] : null);
    const taken = Object.fromEntries(Object.keys(takings).map((name) => [name, gained(name)]));
    points.push({ at: step, stock, takings, taken });
  }
  record();

  /** Made only when a table asks, and once a step, so that a large shop is not sorted for each redraw. */
  function eachStep(make) {
    let step, rows;
    return () => {
      if (step !== episode.step) [step, rows] = [episode.step, make()];
      return rows;
    };
  }
  const shelves = eachStep(() => now().shelves.map((shelf, at) => Object.assign({}, products[at], shelf)));
  const orders = eachStep(() => now().open_orders.toSorted((a, b) => a.due_in - b.due_in));
  const chart = (title, ...series) => ({ title, unit, range: [-0.5, terms.horizon + 0.5], series });
  const perishes = products.some((row) => row.shelf_life);

  return {
    form: basket,
    money: amount,
    nameOf: ([list, product]) =>
      list === "orders" && catalog.has(product) ? `${titleOf(catalog.get(product))}: the order` : null,
    commands: {
      order: {
        description: "The product is given by its id. To order several, use JSON.",
        properties: { product: { type: "string" }, quantity: { type: "number" } },
        required: ["product", "quantity"],
        action: ({ product = "", quantity = null }) => ({ orders: { [product]: quantity } }),
      },
    },
    record,
    panels: [
      tablePanel("Products", shelfColumns(basket, products, terms, () => now().periods_to_order_day), shelves, {
        footer: shelfNotes(terms, perishes),
      }),
      {
        ...tablePanel("Open orders", orderColumns(basket, catalog), orders, {
          empty: "Nothing is on order.",
        }),
        count: () => now().open_orders.length,
      },
      tablePanel("Catalog", catalogColumns(products, terms), () => products),
      { label: "Terms", node: bullets(termsInWords(now())) },
    ],
    clock: () => `${unit} ${Math.min(episode.step + 1, terms.horizon)} of ${terms.horizon}`,
    figures() {
      const { takings, stock_value: stock, periods_to_order_day: wait } = now();
      return [
        [terms.period === "day" ? "Date" : "Week from", dateOf(now())],
        ["Revenue", amount(takings.revenue)],
        ["Stock value", amount(stock)],
        ["Units wasted", whole(takings.units_wasted)],
        terms.order_every > 1 && ["Orders go out", episode.done ? "–" : words(basket.after(wait))],
      ].filter(Boolean);
    },
    charts: () => [
      chart(
        "Profit",
        seriesOf("Profit", points, (point) => point.takings.profit),
      ),
      chart(
        "Stock value",
        seriesOf("Stock value", points, (point) => point.stock),
      ),
      chart(
        "Units",
        seriesOf("Sold", points, (point) => point.taken.units_sold),
        ...(perishes ? [seriesOf("Wasted", points, (point) => point.taken.units_wasted)] : []),
      ),
    ],
    summary() {
      const dates = terms.split === "test" ? "the held-out sales" : "a training episode";
      if (!episode.step) return `${count(products.length, "product")}, and ${dates} from ${dateOf(now())}.`;
      const { units_sold: sold } = points.at(-1).taken;
      const empty = now().shelves.filter(isOut).length;
      const shelves = `Out of stock: ${whole(empty)} of ${count(products.length, "product")}.`;
      return sold == null ? shelves : `Units sold: ${tenths(sold)}. ${shelves}`;
    },
    complaint: ({ metadata: { ignored } }) =>
      ignored > 0 && `It was not an order day, so ${count(ignored, "order")} did not go out.`,
    compared: [["Fill rate", (grade) => percent(grade.fill_rate)]],
    verdict: (grade) => ({
      title: "The episode is over",
      figures: [
        ["Profit", amount(grade.profit), toneOf(grade.profit)],
        ["Fill rate", percent(grade.fill_rate)],
        ["Share of the bound", percent(grade.share_of_bound)],
        ["Units lost", whole(grade.units_lost)],
        ["Units wasted", whole(grade.units_wasted)],
      ],
      sameOnEverySeed: terms.split === "test" && terms.demand === "replay" && !terms.lead_spread && terms.reliability === 1,
    }),
  };
}

const searchText = (row) => `${titleOf(row)} ${row.category} ${row.location} ${row.supplier}`;
const productColumn = (detail) =>
  text("Product", searchText, {
    cell: (row) => twoLines(row.name, [row.location, ...detail(row)].filter(Boolean).join(" · ")),
  });
const idOf = (row) => row.name !== row.product && `id ${row.product}`;

function shelfColumns(basket, products, { period, order_every: every }, untilOrderDay) {
  const periods = (length) => `${tenths(length)} ${period[0]}`;
  /** By the forecast, since the pace knows of no season, launch or end. */
  function coverOf(row) {
    const { lead_time: lead, lead_demand: before } = row;
    const position = Math.max(row.stock + row.on_order - row.waiting, 0);
    // A shop may be closed for the whole of a short cycle.
    const rate = row.cycle_demand / every || (row.ends_in == null && before / lead);
    if (!rate) return NEVER;
    return position < before ? (lead * position) / before : lead + (position - before) / rate;
  }
  function stock(row) {
    if (row.stock > 0) return tenths(Math.max(row.stock, 0.1));
    if (row.launches_in) return badge(`New in ${periods(row.launches_in)}`);
    return isOut(row) ? badge("Out", "bad") : "0";
  }
  function cover(row) {
    const lasts = coverOf(row);
    if (lasts > 999) return "–";
    return h("span", { class: lasts < (untilOrderDay() || every) + row.lead_time && "bad" }, periods(lasts));
  }
  const forecast = (row) => `${tenths(row.lead_demand)} + ${tenths(row.cycle_demand)}`;
  const recent = (row) => sum(row.recent_sales);
  const trend = (row) =>
    h(
      "div.trend",
      { title: row.recent_sales.map(tenths).join(", ") },
      sparkline(row.recent_sales),
      whole(recent(row)),
    );
  return [
    productColumn((row) => [
      idOf(row),
      row.pack !== 1 && `pack of ${number(row.pack)}`,
      `lead ${periods(row.lead_time)}`,
      row.ends_in != null && (row.ends_in < 0 ? "ended" : `ends in ${periods(row.ends_in)}`),
    ]),
    figure("Stock", (row) => row.stock, tenths, { cell: stock }),
    figure("On order", (row) => row.on_order, orBlank),
    products.some((row) => row.backorder_cost != null) && figure("Waiting", (row) => row.waiting, orBlank),
    products.some((row) => row.shelf_life) && figure("Expiring", (row) => row.expiring, orBlank),
    figure(`Last ${count(7, period)}`, recent, whole, { cell: trend }),
    figure("Pace", (row) => row.pace, tenths),
    figure("Forecast", (row) => row.lead_demand + row.cycle_demand, tenths, { cell: forecast }),
    figure("Cover", coverOf, tenths, { cell: cover, rising: true }),
    { label: "Order", numeric: true, cell: (row) => basket.box(row) },
  ].filter(Boolean);
}

function shelfNotes({ period }, perishes) {
  return glossary([
    ["Pace", `The recent average of units sold a ${period}.`],
    [
      "Forecast",
      "Demand until an order placed now would come, plus demand from then until the next would. The second is 0 for what is not to be bought again.",
    ],
    [
      "Cover",
      "How long stock and open orders last by the forecast. Red if they may run out before an order placed on the next order day after today could come.",
    ],
    perishes && ["Expiring", "Thrown away, unless it is sold, before the order after this one could come."],
  ]);
}

function orderColumns(basket, catalog) {
  const termsOf = (order) => catalog.get(order.product);
  const due = (periods) => (periods < 0 ? badge("Overdue", "warn") : words(basket.after(periods)));
  return [
    text("Product", (order) => searchText(termsOf(order)), { cell: (order) => titleOf(termsOf(order)) }),
    text("Supplier", (order) => termsOf(order).supplier),
    figure("Units", (order) => order.quantity, number),
    figure("Cost", (order) => order.quantity * termsOf(order).cost, money),
    figure("Due", (order) => order.due_in, due, { rising: true }),
  ];
}

function catalogColumns(products, { period }) {
  const periods = (length) => count(length, period);
  const ifGiven = (label, name, format) =>
    products.some((row) => row[name]) &&
    figure(
      label,
      (row) => row[name],
      (value) => (value ? format(value) : "–"),
    );
  return [
    productColumn((row) => [idOf(row), row.category, row.supplier]),
    figure("Price", (row) => row.price, money),
    figure("Cost", (row) => row.cost, money),
    figure("Lead time", (row) => row.lead_time, periods),
    figure("Pack", (row) => row.pack, number),
    ifGiven("Minimum", "minimum", number),
    ifGiven("Shelf life", "shelf_life", periods),
    ifGiven("Shortage cost", "shortage_cost", money),
    ifGiven("Waiting cost", "backorder_cost", money),
  ].filter(Boolean);
}

function termsInWords({ terms, catalog }) {
  const { period, order_every: every, lead_spread: spread, reliability } = terms;
  const demand =
    terms.demand === "replay"
      ? "the shop's own sales are replayed as demand"
      : "demand is drawn from the shop's forecast";
  return [
    `You do the buying for ${count(terms.horizon, period)}, while ${demand}.`,
    "A unit sold earns that day's price less its cost, and what stays on the shelf costs a little to hold.",
    `Orders go out every ${every > 1 ? count(every, period) : period}, raised to the minimum and to whole packs.`,
    `An order comes after its lead time${spread ? `, give or take ${count(spread, period)}` : ""}.`,
    reliability < 1 && `${percent(1 - reliability)} of orders never come, and cost nothing.`,
    catalog.some((row) => row.backorder_cost != null)
      ? "Customers wait for a product that has a waiting cost. Other demand that finds no stock is lost."
      : "Demand that finds no stock is lost.",
    terms.sees_lost_sales ? "Recent sales and pace include lost demand." : "You see only what you sell.",
    catalog.some((row) => row.shelf_life) &&
      "Stock is sold oldest first, and thrown away at its cost when its shelf life is up.",
    `At the end, stock and open orders are worth ${percent(terms.salvage_fraction)} of their cost.`,
    "The bound is the profit of a buyer who knows all demand, and is free of packs and minimums.",
  ].filter(Boolean);
}

/** Names need not differ, so the id goes with one. */
const titleOf = ({ product, name }) => (name === product ? name : `${name} (${product})`);

class Basket {
  node = h("div.stack");

  constructor(episode, catalog, { composer, player }) {
    Object.assign(this, { episode, catalog, player });
    this.quantities = new Amounts(
      (product) => ["orders", product],
      () => composer.showForm(),
    );
    this.skip = button("Pass until the order day", () => composer.attempt(() => this.#skip()), {
      "data-key": "skip",
    });
  }

  box(row) {
    const disabled = this.#wait > 0;
    return this.quantities.box(row.product, `Order ${titleOf(row)}`, disabled ? "–" : "0", { disabled });
  }

  read() {
    return { orders: Object.fromEntries(this.quantities.read()) };
  }

  load({ orders }) {
    this.quantities.load(Object.entries(orders));
  }

  played({ orders }) {
    this.quantities.played(Object.entries(orders));
  }

  clear() {
    this.quantities.clear();
  }

  draw() {
    const lines = this.quantities.read().map(([product, wanted]) => {
      const row = this.catalog.get(product);
      const due = this.#wait ? "" : `, due ${this.after(row.lead_time)}`;
      return this.quantities.line(product, titleOf(row), `Order ${wanted}${due}`);
    });
    dim(this.skip, this.player.obstacle || this.player.busy);
    fill(
      this.node,
      this.#wait > 0 && [
        h("p.notice", `No orders now: the next go out ${this.after(this.#wait)}.`),
        this.skip,
      ],
      lines.length ? basketList(lines) : !this.#wait && h("p.placeholder", this.#hint()),
    );
  }

  /** So many periods from now, in words. */
  after(periods) {
    const { period } = this.episode.observation.terms;
    if (periods) return `in ${count(periods, period)}`;
    return period === "day" ? "today" : "this week";
  }

  get #wait() {
    return this.episode.done ? 0 : this.episode.observation.periods_to_order_day;
  }

  #hint() {
    if (this.episode.done) return "The episode is over.";
    const { period, order_every: every } = this.episode.observation.terms;
    const next =
      every > 1 ? ` The next orders after these go out ${this.after(every)}.` : ` A step lasts a ${period}.`;
    return `Type units to order in Products. Sort by Cover to see what runs out first.${next}`;
  }

  async #skip() {
    while (this.#wait && this.player.episode === this.episode) await this.player.step({});
  }
}
