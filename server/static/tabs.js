// Tabs, worked by the arrow keys. Only the panel on show is drawn.

import { button, fill, h } from "./dom.js";

/** A panel is `{label, node, draw(), count()}`. The last two may be left out. */
export class Tabs {
  #panels = [];
  #buttons = [];
  #current = 0;

  constructor(node) {
    this.list = h("div.tablist", { role: "tablist", onkeydown: (event) => this.#move(event) });
    this.body = h("div", { role: "tabpanel", id: "panel" });
    node.append(this.list, this.body);
  }

  /** The open tab stays open if the new set has one of its name. */
  set(panels) {
    const open = this.#panels[this.#current]?.label;
    this.#panels = panels;
    this.#buttons = panels.map((panel, index) =>
      button([panel.label, h("span.count", { "aria-hidden": "true" })], () => this.#select(index), {
        role: "tab",
        id: `tab-${index}`,
        "aria-controls": "panel",
      }),
    );
    fill(this.list, this.#buttons);
    this.#select(
      Math.max(
        panels.findIndex((panel) => panel.label === open),
        0,
      ),
    );
  }

  /** Bring a tab forward, but never from under someone who is typing in the console. */
  suggest(label) {
    if (!this.#panels[this.#current].stays)
      this.#select(this.#panels.findIndex((panel) => panel.label === label));
  }

  draw() {
    this.#panels.forEach((panel, index) => {
      this.#buttons[index].lastChild.textContent = panel.count?.() || "";
    });
    this.#panels[this.#current]?.draw?.();
  }

  #select(chosen) {
    this.#current = chosen;
    this.#buttons.forEach((tab, index) => {
      tab.setAttribute("aria-selected", String(index === chosen));
      tab.tabIndex = index === chosen ? 0 : -1;
    });
    this.body.setAttribute("aria-labelledby", `tab-${chosen}`);
    const { node } = this.#panels[chosen];
    if (this.body.firstChild !== node) this.body.replaceChildren(node);
    this.draw();
  }

  #move(event) {
    const size = this.#panels.length;
    const to = { ArrowLeft: this.#current - 1, ArrowRight: this.#current + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.#select((to + size) % size);
    this.#buttons[this.#current].focus();
  }
}
