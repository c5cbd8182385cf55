// The multi-channel retailer's board: its figures, its tables and the form for its next action.

import { basketList } from "./basket.js";
import { seriesOf } from "./charts.js";
import { button, fill, h } from "./dom.js";
import { count, money, number, numberOr, percent, sum, tenths, toneOf, totalsBy, whole } from "./format.js";
import { chips, choose, field, options } from "./forms.js";
import { figure, tablePanel, text } from "./table.js";

const LINES_DRAWN = 4;

export default function multichannelView(episode, { composer }) {
  const now = () => episode.observation;
  const products = Object.keys(now().inventory);
  const form = actionForm(now, products);
  const points = [];
  const bands = [];
  let onOrder;

  function record() {
    const { day, cash, inventory, reward, pending_orders: pending, disruption_active: disrupted } = now();
    const stock = Object.values(inventory);
    points.push({ at: day, cash, reward, total: sum(stock), stock: stock.slice(0, LINES_DRAWN) });
    onOrder = totalsBy(
      pending,
      (order) => order.product,
      (order) => order.quantity,
    );
    if (disrupted && bands.at(-1)?.[1] === day - 0.5) bands.at(-1)[1] += 1;
    else if (disrupted) bands.push([day - 0.5, day + 0.5]);
  }
  record();

  const of = (key) => (name) => now()[key][name];
  const both = (label, key, format, more) =>
    figure(label, of(`${key}_luxury`), format, {
      cell: (name) => `${format(of(`${key}_luxury`)(name))} / ${format(of(`${key}_budget`)(name))}`,
      ...more,
    });
  const pick = (name) => {
    form.pick(name);
    composer.showForm({ focus: true });
  };
  const stockColumns = [
    text("Product", String, {
      cell: (name) => button(name, () => pick(name), { class: "link", "data-key": name }),
    }),
    figure("On hand", of("inventory"), whole),
    figure("On order", (name) => onOrder.get(name), whole),
    both("Price", "prices", money),
    both("Demand", "recent_demand", tenths),
    both("Reserved", "reserved", whole),
    figure("Days short", of("recent_stockouts"), whole),
    figure("Goodwill", of("goodwill"), tenths),
  ];
  const termColumns = [
    text("Product", String),
    figure("Cost", of("unit_costs"), money),
    figure("Holding a night", of("holding_costs"), money),
    {
      label: "Price bounds",
      numeric: true,
      cell: (name) => now().price_bounds[name].map(money).join(" to "),
    },
    figure("Storage", of("max_inventory"), whole),
    figure("Lead days", of("lead_times"), tenths),
  ];
  const chart = (title, series) => ({
    title,
    unit: "Day",
    range: [-0.5, now().horizon + 0.5],
    series,
    bands,
  });
  const complaint = ({ metadata }) => metadata.reason && `Skipped, and the day passed: ${metadata.reason}.`;

  return {
    form,
    money,
    record,
    complaint,
    panels: [
      tablePanel("Stock", stockColumns, () => products, {
        footer: h(
          "p.footnote",
          "Pairs are luxury / budget. Demand is the daily mean of the last three days.",
        ),
      }),
      {
        ...tablePanel("Pending", PENDING, () => now().pending_orders, { empty: "Nothing is on order." }),
        count: () => now().pending_orders.length,
      },
      tablePanel("Terms", termColumns, () => products, { footer: h("p.footnote", terms(now())) }),
    ],
    clock: () => `Day ${whole(now().day)} of ${whole(now().horizon)}`,
    figures: () => [
      ["Cash", money(now().cash), now().cash < 0 && "bad"],
      ["Units in stock", whole(points.at(-1).total)],
      ["Market confidence", percent(now().market_confidence)],
      now().disruption_active
        ? ["Disruption severity", percent(now().disruption_severity), "warn"]
        : ["Disruption", "None"],
    ],
    charts: () => [
      chart("Cash", [seriesOf("Cash", points, (point) => point.cash)]),
      chart(
        "Stock",
        products.length > LINES_DRAWN
          ? [seriesOf("All products", points, (point) => point.total)]
          : products.map((name, index) => seriesOf(name, points, (point) => point.stock[index])),
      ),
      chart("Reward", [seriesOf("Reward", points, (point) => point.reward, { bars: 1 })]),
    ],
    summary() {
      const { day, cash, disruption_active: disrupted, disruption_severity: severity } = now();
      const opening = day ? `After day ${day} there is` : "The shop opens with";
      const disruption = disrupted && `A disruption of severity ${percent(severity)} was in force.`;
      return [`${opening} ${money(cash)} in cash.`, disruption].filter(Boolean).join(" ");
    },
    compared: [["Score", (grade) => number(grade.score)]],
    verdict: (grade) => ({
      title: now().metadata.ending === "bankrupt" ? "The cash ran out" : "The episode is over",
      figures: [
        ["Profit", money(grade.profit), toneOf(grade.profit)],
        ["Score", number(grade.score)],
        ["Profit score", percent(grade.profit_score)],
        ["Fill rate", percent(grade.fill_rate_score)],
        ["Efficiency", percent(grade.efficiency_score)],
      ],
    }),
  };
}

const PENDING = [
  text("Product", (order) => order.product),
  figure("Quantity", (order) => order.quantity, whole),
  figure(
    "Ordered",
    (order) => order.days_since_order,
    (days) => `${count(days, "day")} ago`,
  ),
];

function terms({
  reliability,
  order_fee: fee,
  reward_kind: reward,
  stockout_penalty: penalty,
  cash_floor: floor,
  metadata,
}) {
  return [
    reward === "sales"
      ? `A day's reward is its revenue, less holding costs, ${number(penalty)} a lost sale and 1 an invalid action.`
      : `A day's reward is its change in cash${"stock_value" in metadata ? " and in stock at cost" : ""}.`,
    reliability < 1 && `${percent(1 - reliability)} of orders never come, and are not refunded.`,
    fee > 0 && `Each order has a fee of ${money(fee)}.`,
    floor !== null && `Cash below ${money(floor)} ends the episode.`,
  ]
    .filter(Boolean)
    .join(" ");
}

const LISTED_PRODUCTS = 200;
const KINDS = { order: "Order", set_price: "Price", allocate: "Allocate", promote: "Promote", noop: "Wait" };
const FIELDS = {
  order: { quantity: "Quantity" },
  set_price: { segment: "Segment", new_price: "New price" },
  allocate: { luxury_units: "Luxury units", budget_units: "Budget units" },
  promote: { budget_allocated: "Budget" },
  noop: {},
};

/** What helps to fill in an action of this kind. */
function advice(shop, kind, product) {
  if (kind === "noop") return "Let the day pass.";
  if (!Object.hasOwn(shop.inventory, product)) return "Type a product's name, or pick it in the stock table.";
  const pending = sum(
    shop.pending_orders.filter((order) => order.product === product).map((order) => order.quantity),
  );
  const room = shop.max_inventory[product] - shop.inventory[product] - pending;
  const [low, high] = shop.price_bounds[product].map(money);
  return {
    order: `${money(shop.unit_costs[product])} a unit, paid now. There is room for ${whole(room)}.`,
    set_price: `Now ${money(shop.prices_luxury[product])} luxury and ${money(shop.prices_budget[product])} budget. Allowed: ${low} to ${high}.`,
    allocate: `Reserves stock for each segment, out of ${whole(shop.inventory[product])} on hand.`,
    promote: "Paid now. It lifts demand for a few days.",
  }[kind];
}

function actionForm(now, products) {
  let kind = "order";
  let bundle = [];
  const product =
    products.length > LISTED_PRODUCTS ? h("input", { value: products[0] }) : h("select", options(products));
  const controls = { product, segment: h("select", options(["luxury", "budget"])) };
  const amounts = Object.values(FIELDS)
    .flatMap(Object.keys)
    .filter((key) => !controls[key]);
  for (const key of amounts)
    controls[key] = h("input", { inputmode: "decimal", autocomplete: "off", "data-wanted": true });

  const kinds = chips("Action", Object.entries(KINDS), kind, show);
  const [fields, hint, lines] = [h("div.stack"), h("small"), h("div")];
  const blank = () =>
    kind === "noop" || Object.keys(FIELDS[kind]).every((key) => key === "segment" || !controls[key].value);
  const clearAmounts = (keys) => keys.forEach((key) => amounts.includes(key) && (controls[key].value = ""));

  function show(chosen) {
    kind = chosen;
    choose(kinds, kind);
    const own = Object.entries(FIELDS[kind]).map(([key, label]) => field(label, controls[key], null, [key]));
    fill(fields, kind !== "noop" && [field("Product", product), h("div.row", own)]);
    draw();
  }

  function draw() {
    hint.textContent = advice(now(), kind, product.value);
    const line = (entry, index) => {
      const keys = Object.keys(FIELDS[entry.action]);
      return {
        title: entry.product,
        detail: [KINDS[entry.action], ...keys.map((key) => entry[key])].join(" "),
        paths: keys.map((key) => ["actions", entry.product, key]),
        remove: () => (index < bundle.length ? bundle.splice(index, 1) : clearAmounts(keys)),
      };
    };
    fill(lines, bundle.length > 0 && basketList(read().actions.map(line)));
  }

  function read() {
    return bundle.length
      ? { action: "bundle", actions: [...bundle, ...(blank() ? [] : [current()])] }
      : current();
  }

  function current() {
    if (kind === "noop") return { action: kind };
    const values = Object.keys(FIELDS[kind]).map((key) => [key, numberOr(controls[key].value)]);
    return {
      action: kind,
      product: product.value,
      ...Object.fromEntries(values.filter(([, value]) => value !== "")),
    };
  }

  function addToBundle() {
    if (!blank()) bundle.push(current());
    clearAmounts(Object.keys(FIELDS[kind]));
    draw();
    lines.dispatchEvent(new Event("input", { bubbles: true }));
  }

  fields.addEventListener("input", draw);
  show(kind);
  return {
    node: h(
      "div.stack",
      kinds,
      fields,
      hint,
      now().bundle && [button("Add to the day's bundle", addToBundle), lines],
    ),
    draw,
    read,
    pick(name) {
      product.value = name;
      if (kind === "noop") show("order");
    },
    typed: () => [bundle, amounts.map((key) => controls[key].value)],
    load(action) {
      const { action: chosen, ...values } = action.actions ? { action: kind } : action;
      bundle = [...(action.actions ?? [])];
      clearAmounts(amounts);
      for (const [key, value] of Object.entries(values)) controls[key].value = value;
      show(chosen);
    },
    played(action) {
      const sent = action.actions ?? [action];
      const last = sent.filter((each) => !bundle.includes(each)).at(-1) ?? {};
      bundle = bundle.filter((each) => !sent.includes(each));
      clearAmounts(amounts.filter((key) => last[key] === numberOr(controls[key].value)));
    },
    clear() {
      bundle = [];
      clearAmounts(amounts);
    },
  };
}
