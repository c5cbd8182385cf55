// Controls, and turning what was typed into JSON. The server judges the values, so its rules are not repeated.

import { button, fill, h } from "./dom.js";
import { isNumeric, valueFor, words } from "./format.js";
import { remark } from "./remarks.js";

const LONG_TEXT = /description$/;
let serial = 0;

export function parseJson(typed, what) {
  try {
    return JSON.parse(typed);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${error.message}`);
  }
}

/** With a `path` into the action, a mistake there is shown under it. */
export function field(label, control, hint, path) {
  control.id = `field-${(serial += 1)}`;
  const note = hint instanceof Node ? hint : hint && h("small", hint);
  if (note) control.setAttribute("aria-describedby", (note.id = `${control.id}-hint`));
  if (path) control.dataset.key = path.join(" ");
  const mistake = path && remark(path, { control, parts: ["mistake"] });
  return h("div.field", h("label", { for: control.id }, label), control, mistake, note);
}

export const options = (values) => values.map((value) => h("option", { value }, value));
export const codeBox = (rows, placeholder) =>
  h("textarea.code", { rows, placeholder, spellcheck: "false", autocapitalize: "off" });

/** A small box for a number in a table's cell. */
export const amountBox = (label, value, onTyped, placeholder) =>
  h("input.amount", {
    value,
    placeholder,
    inputmode: "decimal",
    autocomplete: "off",
    "aria-label": label,
    "data-key": label,
    oninput: ({ target }) => onTyped(target.value.trim()),
  });

/** Radio buttons drawn as a row of chips. A choice is `[value, content, its spoken name]`. */
export function chips(label, choices, chosen, onChosen) {
  const name = `chips-${(serial += 1)}`;
  const chip = ([value, content, spoken]) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name,
        value,
        checked: value === chosen,
        "aria-label": spoken,
        "data-key": `${label} ${value}`,
        onchange: () => onChosen(value),
      }),
      h("span", content),
    );
  return h("div.chips", { role: "radiogroup", "aria-label": label }, choices.map(chip));
}

export function choose(group, value) {
  for (const radio of group.querySelectorAll("input")) radio.checked = radio.value === value;
}

/** One line of a pending action, with a button that takes it out. */
export const basketLine = (title, detail, amount, remove) =>
  h(
    "li",
    h("div", h("span.name", title), h("small", detail)),
    h("span.num", amount),
    button("×", remove, { class: "quiet", "aria-label": `Remove ${title}`, "data-key": "remove" }),
  );

/** The raw mode of most environments: the whole action as JSON. */
export function rawAction() {
  const box = codeBox(9, "{}");
  return {
    node: field("Action as JSON", box),
    read: () => parseJson(box.value.trim() || "{}", "The action"),
    load: (action) => (box.value = JSON.stringify(action, null, 2)),
    clear: () => (box.value = ""),
  };
}

/** Fields for an object's JSON Schema. `read()` leaves out the blank ones. */
export function schemaFields(schema, values = {}, path = []) {
  const parts = Object.entries(schema.properties).map(([key, property]) => {
    const label = [words(key), !schema.required?.includes(key) && h("span.optional", " optional")];
    const make = property.items?.properties ? listField : plainField;
    return { key, ...make(label, property, values[key], [...path, key]) };
  });
  return {
    nodes: parts.map((part) => part.node),
    read: () =>
      Object.fromEntries(parts.map((part) => [part.key, part.read()]).filter(([, value]) => value !== "")),
  };
}

function plainField(label, property, value, path) {
  const [numeric, long] = [isNumeric(property), LONG_TEXT.test(path.at(-1))];
  const list = property.type === "array";
  const control = property.enum
    ? h("select", options(["", ...property.enum]))
    : long
      ? h("textarea", { rows: value ? 8 : 3 })
      : h("input", { autocomplete: "off", autocapitalize: "off", inputmode: numeric && "decimal" });
  control.value = Array.isArray(value) ? value.join(", ") : value === undefined ? "" : String(value);
  const read = () => {
    const typed = control.value.trim();
    if (typed && list)
      return typed
        .split(",")
        .map((item) => item.trim())
        .filter(Boolean);
    return valueFor(property, typed);
  };
  return { node: field(label, control, list ? "Separated by commas." : property.description, path), read };
}

function listField(label, property, items = [], path) {
  const holder = h("div.stack");
  let rows = [];
  const read = () => rows.map((row) => row.read());
  function show(values) {
    rows = values.map((item, at) => schemaFields(property.items, item, [...path, at]));
    const remove = (at) => () => {
      show(read().toSpliced(at, 1));
      more.focus();
    };
    fill(
      holder,
      rows.map((row, at) => h("div.nested.stack", row.nodes, button("Remove", remove(at)))),
    );
  }
  const more = button("Add one", () => {
    show([...read(), {}]);
    holder.lastChild.querySelector("select, input").focus();
  });
  show(items);
  return {
    node: h("fieldset.field", h("legend", label), holder, remark(path), more),
    read: () => (rows.length ? read() : ""),
  };
}
