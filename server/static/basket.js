// An action gathered from the tables. It is held apart from them, to outlive a search, a page turn or a refusal.

import { fill, h } from "./dom.js";
import { count, numberOr } from "./format.js";
import { amountBox, basketLine } from "./forms.js";
import { remark } from "./remarks.js";

const LINES_SHOWN = 100;

/** One list of a basket: what was typed, by product. `pathOf(name)` is where that goes in the action. */
export class Amounts extends Map {
  constructor(pathOf, onWritten) {
    super();
    Object.assign(this, { pathOf, onWritten });
  }

  /** An empty value takes the entry out. */
  write(name, typed) {
    if (typed) this.set(name, typed);
    else this.delete(name);
    this.onWritten();
  }

  /** `[name, number]` pairs. */
  read({ zeros = false } = {}) {
    return [...this]
      .map(([name, typed]) => [name, numberOr(typed)])
      .filter(([, amount]) => zeros || amount !== 0);
  }

  load(entries) {
    this.clear();
    for (const [name, amount] of entries) this.set(name, String(amount));
  }

  /** Drop those of `entries` that have not been typed over since. */
  played(entries) {
    const sent = new Map(entries);
    for (const [name, amount] of this.read({ zeros: true }))
      if (amount === (sent.get(name) ?? 0)) this.delete(name);
  }

  /** A table's cell: the box, and beside it what the server says of it. */
  box(name, label, placeholder, { disabled = false } = {}) {
    const control = amountBox(label, this.get(name), (typed) => this.write(name, typed), placeholder);
    control.disabled = disabled;
    return h("div.order", control, remark(this.pathOf(name), { control }));
  }

  line(name, title, detail) {
    return { title, detail, paths: [this.pathOf(name)], remove: () => this.write(name, "") };
  }
}

/** A line is `{title, detail, paths, remove()}`. It shows what the server says of those paths into the action. */
export function basketList(lines) {
  const list = h("ul.basket");
  function draw({ title, detail, paths, remove }) {
    const said = (options) => paths.map((path) => remark(path, options));
    const [notes, cost] = [said({ parts: ["mistake", "note"] }), said({ parts: ["cost"], tag: "span" })];
    return basketLine(title, [detail, notes], cost, () => {
      const form = list.closest("#form");
      remove();
      form.dispatchEvent(new Event("removed"));
    });
  }
  const more = lines.length - LINES_SHOWN;
  fill(list, lines.slice(0, LINES_SHOWN).map(draw));
  return [list, more > 0 && h("small", `And ${count(more, "more line")}.`)];
}
