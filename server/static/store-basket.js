// The store's next action, as it is gathered from the tables, typed as JSON, or named in the console.

import { Amounts, basketList } from "./basket.js";
import { fill, h } from "./dom.js";
import { count, price } from "./format.js";
import { codeBox, field, parseJson } from "./forms.js";

export const offersOf = (row) =>
  [..."abcd"]
    .map((letter) => ({
      seller: `Seller ${letter.toUpperCase()}`,
      cost: row[`seller_${letter}_price_inr`],
      days: row[`seller_${letter}_etd_days`],
    }))
    .filter((offer) => offer.cost != null);

export class Basket {
  /** By product: the seller picked in Market, and a loaded order's until it is played. */
  #picked = new Map();
  #loaded = new Map();
  node = h("div.stack");

  constructor(episode, onWritten) {
    this.episode = episode;
    this.market = new Map();
    this.updateMarket();
    this.quantities = new Amounts((product) => ["orders", product, "quantity"], onWritten);
    this.prices = new Amounts((product) => ["prices", product, "price"], onWritten);
    this.campaigns = new Amounts((topic) => ["campaigns", topic, "budget"], onWritten);
    this.upgrades = new Amounts((id) => ["action_ids", [...this.upgrades.keys()].indexOf(id)], onWritten);
  }

  /** Sellers' prices and lead times may drift from step to step. */
  updateMarket() {
    for (const row of this.episode.observation.market) this.market.set(row.product_name, row);
  }

  /** The cheapest, until another is chosen. */
  sellerOf(product) {
    return this.#loaded.get(product) ?? this.#picked.get(product) ?? this.cheapestSeller(product);
  }

  cheapestSeller(product) {
    return this.#offers(product).sort((a, b) => a.cost - b.cost)[0]?.seller;
  }

  buyFrom(seller, product) {
    this.#picked.set(product, seller);
    this.#loaded.delete(product);
    this.quantities.onWritten();
  }

  read() {
    return {
      orders: this.quantities
        .read()
        .map(([product, quantity]) => ({ product, seller: this.sellerOf(product), quantity })),
      prices: this.prices.read({ zeros: true }).map(([product, amount]) => ({ product, price: amount })),
      action_ids: [...this.upgrades.keys()],
      campaigns: this.campaigns.read().map(([topic, budget]) => ({ topic, budget })),
    };
  }

  load(action) {
    for (const [list, entries] of this.#listsOf(action)) list.load(entries);
    this.#loaded = new Map(action.orders.map(({ product, seller }) => [product, seller]));
  }

  played(action) {
    for (const [list, entries] of this.#listsOf(action)) list.played(entries);
    this.#loaded.clear();
  }

  clear() {
    for (const [list] of this.#listsOf({})) list.clear();
    this.#loaded.clear();
  }

  draw() {
    const { store, social } = this.episode.observation;
    const lines = this.#lines();
    const more = social ? "tick an upgrade or fund a campaign" : "or tick an upgrade";
    const hint = `Type an order or a price in the tables, ${more}. A step lasts ${count(store.commit_window_days, "day")}.`;
    fill(
      this.node,
      lines.length
        ? basketList(lines)
        : h("p.placeholder", this.episode.done ? "The episode is over." : hint),
    );
  }

  #listsOf({ orders = [], prices, action_ids: ids = [], campaigns = [] }) {
    return [
      [this.quantities, orders.map((each) => [each.product, each.quantity])],
      [this.prices, (prices ?? []).map((each) => [each.product, each.price])],
      [this.upgrades, ids.map((id) => [id, 1])],
      [this.campaigns, campaigns.map((each) => [each.topic, each.budget])],
    ];
  }

  #offers(product) {
    return this.market.has(product) ? offersOf(this.market.get(product)) : [];
  }

  #lines() {
    const { orders, prices, action_ids: ids, campaigns } = this.read();
    const order = ({ product, seller, quantity }) => {
      const { days } = this.#offers(product).find((offer) => offer.seller === seller);
      return this.quantities.line(
        product,
        product,
        `Order ${quantity} from ${seller}, ${count(days, "day")}`,
      );
    };
    const repricing = ({ product, price: amount }) =>
      this.prices.line(product, product, `Sell at ${typeof amount === "number" ? price(amount) : amount}`);
    const upgrades = this.episode.observation.marketing_actions.filter((row) => ids.includes(row.action_id));
    return [
      ...orders.map(order),
      ...prices.map(repricing),
      ...upgrades.map((row) => this.upgrades.line(row.action_id, row.description, "Upgrade")),
      ...campaigns.map(({ topic }) => this.campaigns.line(topic, topic, "Campaign")),
    ];
  }
}

/** Each plays a bundle of one entry. */
export function storeCommands({ $defs: entries }, basket, withCampaigns) {
  const withSeller = (order) => ({ seller: basket.cheapestSeller(order.product) ?? "Seller A", ...order });
  const commands = {
    order: {
      ...entries.OrderRequest,
      required: ["product", "quantity"],
      description: "From the cheapest seller, unless you name one.",
      action: (order) => ({ orders: [withSeller(order)] }),
    },
    price: { ...entries.PriceUpdate, action: (update) => ({ prices: [update] }) },
    upgrade: {
      properties: { id: { type: "integer" } },
      required: ["id"],
      action: ({ id }) => ({ action_ids: [id] }),
    },
  };
  const campaign = { ...entries.Campaign, action: (each) => ({ campaigns: [each] }) };
  return withCampaigns ? { ...commands, campaign } : commands;
}

/** `[7, 12]`, `7` and `7, 12` all work. */
function parseIds(typed) {
  const ids = typed
    .trim()
    .replace(/^\[(.*)\]$/s, "$1")
    .split(/[\s,]+/)
    .filter(Boolean);
  if (ids.some((id) => !/^\d+$/.test(id))) throw new Error("Write action ids as [7, 12], 7 or 7, 12.");
  return ids.map(Number);
}

export function rawBundle(withCampaigns) {
  const lists = [
    ["orders", "Orders", codeBox(4, '[{"product": "…", "seller": "Seller A", "quantity": 20}]')],
    ["prices", "Prices", codeBox(2, '[{"product": "…", "price": 33}]')],
    ...(withCampaigns ? [["campaigns", "Campaigns", codeBox(2, '[{"topic": "…", "budget": 20000}]')]] : []),
  ];
  const ids = h("input.code", { placeholder: "7, 12", autocomplete: "off" });
  const load = (action) => {
    for (const [key, , box] of lists) {
      box.value = action[key]?.length
        ? `[${action[key].map((entry) => JSON.stringify(entry)).join(",\n ")}]`
        : "";
    }
    ids.value = action.action_ids?.join(", ") ?? "";
  };
  const entries = ([key, label, box]) => [key, [parseJson(box.value.trim() || "[]", label) ?? []].flat()];
  return {
    node: h(
      "div.stack",
      lists.map(([, label, box]) => field(label, box)),
      field("Action ids", ids),
    ),
    read: () => ({ ...Object.fromEntries(lists.map(entries)), action_ids: parseIds(ids.value) }),
    load,
    clear: () => load({}),
  };
}
