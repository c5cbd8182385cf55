// The store's next action, as it is gathered from the tables or typed as JSON.

import { fill, h, pairs } from "./dom.js";
import { count, price, rupees, sum } from "./format.js";
import { basketLine, codeBox, field, numberOr, parseJson } from "./forms.js";

const LINES_SHOWN = 100;

export const offersOf = (row) =>
  [..."abcd"]
    .map((letter) => ({
      seller: `Seller ${letter.toUpperCase()}`,
      cost: row[`seller_${letter}_price_inr`],
      days: row[`seller_${letter}_etd_days`],
    }))
    .filter((offer) => offer.cost != null);

/** Holds what was typed apart from the tables, so that it outlives a search, a page turn or a refusal. */
export class Basket {
  quantities = new Map();
  sellers = new Map();
  prices = new Map();
  upgrades = new Map();
  campaigns = new Map();
  node = h("div.stack");

  constructor(episode, onWritten) {
    Object.assign(this, { episode, onWritten });
    this.market = new Map(episode.observation.market.map((row) => [row.product_name, row]));
  }

  /** An empty value takes the entry out. */
  write(list, key, value) {
    if (value) this[list].set(key, value);
    else this[list].delete(key);
    this.onWritten();
  }

  /** The cheapest, until another is chosen. */
  sellerOf(product) {
    return this.sellers.get(product) ?? this.#offers(product).sort((a, b) => a.cost - b.cost)[0]?.seller;
  }

  read() {
    const entries = (list) => [...list].map(([name, typed]) => [name, numberOr(typed)]);
    const wanted = (list) => entries(list).filter(([, amount]) => amount !== 0);
    return {
      orders: wanted(this.quantities).map(([product, quantity]) => ({
        product,
        seller: this.sellerOf(product),
        quantity,
      })),
      prices: entries(this.prices).map(([product, amount]) => ({ product, price: amount })),
      action_ids: [...this.upgrades.keys()],
      campaigns: wanted(this.campaigns).map(([topic, budget]) => ({ topic, budget })),
    };
  }

  load({ orders, prices, action_ids: ids, campaigns }) {
    this.clear();
    for (const { product, seller, quantity } of orders) {
      this.quantities.set(product, String(quantity));
      this.sellers.set(product, seller);
    }
    for (const each of prices ?? []) this.prices.set(each.product, String(each.price));
    for (const id of ids) this.upgrades.set(id, true);
    for (const each of campaigns) this.campaigns.set(each.topic, String(each.budget));
  }

  clear() {
    for (const list of [this.quantities, this.prices, this.upgrades, this.campaigns]) list.clear();
  }

  draw() {
    const { store, social } = this.episode.observation;
    const lines = this.#lines();
    if (!lines.length) {
      const more = social ? "tick an upgrade or fund a campaign" : "or tick an upgrade";
      const hint = `Type an order or a price in the tables, ${more}. A step lasts ${count(store.commit_window_days, "day")}.`;
      return fill(this.node, h("p.placeholder", hint));
    }
    const spent = sum(lines.map((line) => line.cost || 0));
    const left = store.bank_balance_inr - spent;
    const draw = ({ list, key, title, detail, cost }) =>
      basketLine(title, detail, cost ? rupees(cost) : "", () => {
        this.write(list, key, "");
        this.node.dispatchEvent(new Event("removed", { bubbles: true }));
      });
    fill(
      this.node,
      h("ul.basket", lines.slice(0, LINES_SHOWN).map(draw)),
      lines.length > LINES_SHOWN && h("small", `And ${count(lines.length - LINES_SHOWN, "more line")}.`),
      h(
        "dl.pairs",
        pairs([
          ["Paid now", rupees(spent)],
          ["Left in the bank", rupees(left), left < 0 && "bad"],
        ]),
      ),
    );
  }

  #offers(product) {
    return this.market.has(product) ? offersOf(this.market.get(product)) : [];
  }

  #lines() {
    const { orders, prices, action_ids: ids, campaigns } = this.read();
    const line = (list, key, detail, cost, title = key) => ({ list, key, detail, cost, title });
    const order = ({ product, seller, quantity }) => {
      const { cost, days } = this.#offers(product).find((offer) => offer.seller === seller);
      return line(
        "quantities",
        product,
        `Order ${quantity} from ${seller}, ${count(days, "day")}`,
        Math.max(quantity, 0) * cost,
      );
    };
    const repricing = ({ product, price: amount }) =>
      line("prices", product, `Sell at ${typeof amount === "number" ? price(amount) : amount}`);
    const upgrades = this.episode.observation.marketing_actions.filter((row) => ids.includes(row.action_id));
    return [
      ...orders.map(order),
      ...prices.map(repricing),
      ...upgrades.map((row) => line("upgrades", row.action_id, "Upgrade", row.cost_inr, row.description)),
      ...campaigns.map(({ topic, budget }) => line("campaigns", topic, "Campaign", Number(budget))),
    ];
  }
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
