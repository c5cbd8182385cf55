// A table that can be searched and sorted, and draws one page of its rows however many there are.

import { button, dim, fill, h } from "./dom.js";
import { whole } from "./format.js";

const PAGE = matchMedia("(max-width: 700px)").matches ? 10 : 30;
const SEARCHABLE_ABOVE = 12;
const CARDS_ABOVE = 3;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * A column is `{label, value, cell, numeric, minor, wide, rising}`. `value(row)` sorts it, and is searched if it is text.
 * `cell(row)` draws it. Numbers sort largest first, unless `rising`. On a phone, each row of a table of many
 * columns is a card, in which a `wide` column has a line of its own; a `minor` one is dropped.
 */
export const text = (label, value, more) => ({ label, value, cell: value, ...more });
export const figure = (label, value, format, more) => ({
  label,
  value,
  cell: (row) => format(value(row)),
  numeric: true,
  ...more,
});
export const MINOR = { minor: true };

const classesOf = ({ numeric, minor, wide }) =>
  [numeric && "num", minor && "minor", wide && "wide"].filter(Boolean).join(" ");

export class Table {
  #rows = [];
  #page = 0;
  #sort = null;
  /** Kept, so that typing a search or turning a page does not sort a large catalog again. */
  #sorted = null;

  constructor(name, columns, empty = "Nothing here.") {
    Object.assign(this, { columns, empty });
    const label = `Search ${name.toLowerCase()}`;
    this.search = h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      oninput: () => this.#queue(0),
    });
    this.range = h("span.muted");
    this.back = button("‹", () => this.#queue(this.#page - 1), {
      "aria-label": "Previous page",
      "data-repeats": true,
    });
    this.next = button("›", () => this.#queue(this.#page + 1), {
      "aria-label": "Next page",
      "data-repeats": true,
    });
    this.tools = h("div.tools", this.search, h("div.pager", this.range, this.back, this.next));
    this.table = h("table", { "aria-label": name, class: columns.length > CARDS_ABOVE && "cards" });
    this.node = h("div", this.tools, h("div.scroll", this.table));
  }

  show(rows) {
    if (rows !== this.#rows) this.#sorted = null;
    this.#rows = rows;
    this.#queue(this.#page);
  }

  #queue(page) {
    const rows = this.#matching();
    const last = Math.max(Math.ceil(rows.length / PAGE) - 1, 0);
    this.#page = Math.min(Math.max(page, 0), last);
    const first = this.#page * PAGE;
    const shown = rows.slice(first, first + PAGE);
    this.tools.hidden = this.#rows.length <= SEARCHABLE_ABOVE && !this.search.value;
    this.range.textContent = rows.length
      ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(rows.length)}`
      : "";
    dim(this.back, this.#page === 0);
    dim(this.next, this.#page === last);
    const line = (row) =>
      h(
        "tr",
        this.columns.map((each) =>
          h("td", { class: classesOf(each), "data-label": each.label }, each.cell(row)),
        ),
      );
    const none = h(
      "td.empty",
      { colspan: this.columns.length },
      this.#rows.length ? "No row matches." : this.empty,
    );
    fill(
      this.table,
      this.#rows.length > 0 &&
        h(
          "thead",
          h(
            "tr",
            this.columns.map((column) => this.#heading(column)),
          ),
        ),
      h("tbody", shown.length ? shown.map(line) : h("tr", none)),
    );
  }

  #matching() {
    const terms = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = this.columns.filter((column) => column.value && !column.numeric);
    const matches = (row) => {
      const line = searched
        .map((column) => column.value(row))
        .join(" ")
        .toLowerCase();
      return terms.every((term) => line.includes(term));
    };
    const rows = this.#sort ? (this.#sorted ??= this.#inOrder()) : this.#rows;
    return terms.length ? rows.filter(matches) : rows;
  }

  #inOrder() {
    const { column, sign } = this.#sort;
    const compare = column.numeric ? (a, b) => (a ?? 0) - (b ?? 0) : collator.compare;
    return this.#rows
      .map((row) => [column.value(row), row])
      .sort(([a], [b]) => sign * compare(a, b))
      .map(([, row]) => row);
  }

  #heading(column) {
    const sign = this.#sort?.column === column ? this.#sort.sign : 0;
    const resort = () => {
      this.#sort = { column, sign: -sign || (column.numeric && !column.rising ? -1 : 1) };
      this.#sorted = null;
      this.#queue(0);
    };
    return h(
      "th",
      { scope: "col", class: classesOf(column), "aria-sort": { 1: "ascending", "-1": "descending" }[sign] },
      column.value
        ? button(column.label, resort, { "data-key": `sort ${column.label}`, "data-repeats": true })
        : column.label,
    );
  }
}

/** A tab that holds one table. `rows()` gives its rows, and `footer` goes under it. */
export function tablePanel(label, columns, rows, { empty, footer } = {}) {
  const table = new Table(label, columns, empty);
  return { label, node: h("div", table.node, footer), draw: () => table.show(rows()) };
}
