// The store: its figures, and the tables from which an action is built.

import { seriesOf } from "./charts.js";
import { badge, bullets, glossary, h, twoLines } from "./dom.js";
import { count, price, rupees, signed, sum, toneOf, totalsBy, whole } from "./format.js";
import { chips } from "./forms.js";
import { Basket, offersOf, rawBundle, storeCommands } from "./store-basket.js";
import { socialPanel } from "./store-social.js";
import { figure, MINOR, tablePanel, text } from "./table.js";

export default function storeView(episode, { composer }) {
  const now = () => episode.observation;
  const { store: opening } = now();
  const basket = new Basket(episode, () => composer.showForm());
  const social = now().social && socialPanel(episode, basket);
  const points = [];
  const shelf = { lines: new Map() };

  function record(action) {
    const { store, stock, pending_orders: pending, metadata, reward } = now();
    basket.updateMarket();
    const { appeal, written_down: writtenDown } = episode.commentary.details;
    // The market rules drop a line that sells out. It stays in the table, to be ordered again.
    for (const [name, row] of shelf.lines)
      shelf.lines.set(name, { ...row, quantity_on_hand: 0, dropped: true });
    stock.forEach((row, at) => shelf.lines.set(nameOf(row), { ...row, appeal: appeal[at], writtenDown }));
    shelf.rows = [...shelf.lines.values()];
    shelf.value = sum(stock.map((row) => row.stock_value_inr));
    shelf.onHand = new Map(stock.map((row) => [row.product_name, row.quantity_on_hand]));
    shelf.onOrder = totalsBy(
      pending,
      (row) => row.product_name,
      (row) => row.quantity,
    );
    shelf.sold = new Map(Object.entries(metadata.units_sold ?? {}));
    points.push({ at: store.day, bank: store.bank_balance_inr, stock: shelf.value, reward });
    social?.record(action);
  }
  record();

  const days = opening.commit_window_days;
  const lastDay = opening.day + episode.task.max_steps * days;
  const chart = (title, key, more) => ({
    title,
    unit: "Day",
    range: [opening.day - days / 2, lastDay + days / 2],
    series: [seriesOf(title, points, (point) => point[key], more)],
  });

  return {
    form: basket,
    raw: rawBundle(Boolean(social)),
    commands: storeCommands(episode.schema.action, basket, Boolean(social)),
    money: rupees,
    record,
    dispose: () => social?.dispose(),
    panels: [
      tablePanel("Stock", stockColumns(basket, shelf), () => shelf.rows, {
        empty: "The shelves are bare.",
        footer: glossary(STOCK_NOTES),
      }),
      tablePanel("Market", marketColumns(basket, shelf), () => now().market, { footer: sellerNotes(now()) }),
      social,
      {
        ...tablePanel("Pending", pendingColumns(basket), () => now().pending_orders, { empty: "Nothing is on order." }),
        count: () => now().pending_orders.length,
      },
      tablePanel("Upgrades", upgradeColumns(basket), () => now().marketing_actions, {
        empty: "None is offered.",
      }),
      { label: "Rules", node: bullets(now().available_action.notes) },
    ].filter(Boolean),
    clock: () =>
      `Day ${Math.min(now().store.day, opening.episode_horizon_days)} of ${opening.episode_horizon_days}`,
    figures() {
      const { store } = now();
      return [
        ["Bank", rupees(store.bank_balance_inr), store.bank_balance_inr < 0 && "bad"],
        ["Stock value", rupees(shelf.value)],
        ["Costs a day", rupees(store.current_daily_expense_inr + store.active_recurring_cost_inr)],
        ["Satisfaction", whole(store.customer_satisfaction)],
        ["Capacity", whole(store.order_processing_capacity)],
        ["Shoppers a day", whole(episode.commentary.details.shoppers)],
      ];
    },
    charts: () => [
      chart("Cash", "bank"),
      chart("Stock value", "stock"),
      chart("Reward", "reward", { bars: days }),
    ],
    summary: () => now().summary,
    breakdown: () => breakdown(now().metadata, episode.commentary),
    verdict: (grade) => ({
      title: grade.bankrupt ? "The shop went bankrupt" : "The episode is over",
      figures: [
        ["Profit", rupees(grade.profit), toneOf(grade.profit)],
        ["Revenue", rupees(grade.revenue)],
        ["Units sold", whole(grade.units_sold)],
      ],
    }),
  };
}

function breakdown({ reward_breakdown: reward, reward_metrics: forecast }, { lines }) {
  const worth = forecast ? "Capital" : "Net worth";
  return [
    [`${worth} before`, rupees(reward.starting_capital_inr)],
    [
      `${worth} ${count(reward.reward_horizon_days, "day")} on${forecast ? ", forecast" : ""}`,
      rupees(reward.ending_capital_inr),
    ],
    forecast && ["Recurring costs, counted again", rupees(-reward.recurring_costs_paid_inr)],
    !forecast && "Bankruptcy charge" in lines && ["Bankruptcy charge", rupees(lines["Bankruptcy charge"])],
    ["Difference", rupees(reward.difference_inr)],
  ].filter(Boolean);
}

const nameOf = (row) => row.product_name;
/** Only the market's rows have the category, which is a boutique's style. */
function productColumn({ market }) {
  const detailOf = (row) => {
    const { category, unit = row.unit } = market.get(nameOf(row)) ?? {};
    return [category, unit].filter(Boolean).join(" · ");
  };
  return text("Product", (row) => `${nameOf(row)} ${detailOf(row)}`, {
    cell: (row) => twoLines(nameOf(row), detailOf(row)),
  });
}
const quantityColumn = (label, basket) => ({
  label,
  numeric: true,
  cell: ({ product_name: name }) =>
    basket.sellerOf(name)
      ? basket.quantities.box(name, `Order ${name}`, "0")
      : h("small.order", "not offered"),
});

const STOCK_NOTES = [
  ["Demand", "The appeal that a product would have if it were sold at no margin."],
  ["Appeal", "What is left of that at your price. Shoppers divide by appeal, and at 0 nobody buys."],
  ["Gain a unit", "Your price less what the stock cost you, before running costs."],
];

function stockColumns(basket, shelf) {
  const onHand = (quantity) => (quantity > 0 ? whole(Math.max(quantity, 1)) : badge("Sold out", "bad"));
  const costOf = (row) => (row.dropped || row.writtenDown ? null : row.buying_price_inr);
  const gainOf = (row) => (costOf(row) === null ? null : row.selling_price_inr - costOf(row));
  const priceBox = ({ product_name: name, selling_price_inr: current, dropped }) =>
    dropped
      ? h("small.order", "set on delivery")
      : basket.prices.box(name, `Price of ${name}`, price(current));
  return [
    productColumn(basket),
    figure("On hand", (row) => row.quantity_on_hand, onHand),
    figure("On order", (row) => shelf.onOrder.get(nameOf(row)), whole),
    figure("Last sold", (row) => shelf.sold.get(nameOf(row)), whole),
    figure("Demand", (row) => row.demand_score, whole),
    figure("Appeal", (row) => (row.dropped ? null : row.appeal), whole),
    figure("Cost", costOf, price),
    figure("Gain a unit", gainOf, price),
    figure("Price", (row) => row.selling_price_inr, price, { cell: priceBox }),
    quantityColumn("Reorder", basket),
  ];
}

function marketColumns(basket, shelf) {
  const offers = (row) =>
    chips(
      `Seller of ${nameOf(row)}`,
      offersOf(row).map(({ seller, cost, days }) => [
        seller,
        [h("b", seller.at(-1)), price(cost), h("small", `${days}d`)],
        `${seller}, ${price(cost)}, ${count(days, "day")}`,
      ]),
      basket.sellerOf(nameOf(row)),
      (seller) => basket.buyFrom(seller, nameOf(row)),
    );
  return [
    productColumn(basket),
    { label: "Seller, price and days", cell: offers, wide: true },
    figure("Demand", (row) => row.demand_score, whole),
    figure("On hand", (row) => shelf.onHand.get(nameOf(row)), whole),
    figure("On order", (row) => shelf.onOrder.get(nameOf(row)), whole),
    quantityColumn("Order", basket),
  ];
}

const sellerNotes = ({ seller_profiles: sellers }) =>
  glossary(sellers.map((each) => [each.seller_name, each.reliability_note]));

const pendingColumns = (basket) => [
  productColumn(basket),
  text("Order", (row) => row.order_id, MINOR),
  text("Seller", (row) => row.seller_name),
  figure("Quantity", (row) => row.quantity, whole),
  figure("Price", (row) => row.buy_price_inr, price),
  figure("Placed on day", (row) => row.created_day, whole, MINOR),
  figure(
    "Due in",
    (row) => row.days_remaining,
    (days) => count(days, "day"),
  ),
];

function upgradeColumns(basket) {
  const tick = ({ action_id: id, active, description }) =>
    h(
      "label.tick",
      h("input", {
        type: "checkbox",
        checked: active || basket.upgrades.has(id),
        disabled: active,
        "data-key": `upgrade ${id}`,
        onchange: ({ target }) => basket.upgrades.write(id, target.checked && "1"),
      }),
      description,
      active && badge("Active", "good"),
    );
  return [
    text("Upgrade", (row) => row.description, { cell: tick }),
    figure("Cost", (row) => row.cost_inr, rupees),
    figure("A day", (row) => row.recurring_cost_inr, rupees),
    figure("Satisfaction", (row) => row.customer_satisfaction_delta, signed),
    figure("Capacity", (row) => row.order_processing_capacity_delta, signed),
    figure("ID", (row) => row.action_id, String, MINOR),
  ];
}
