// An audit's next command. It is built from the published schema, which has a branch for each.

import { fill, h } from "./dom.js";
import { field, options, schemaFields } from "./forms.js";

const idsIn = (params) => Object.fromEntries(Object.entries(params).filter(([key]) => key.endsWith("_id")));

export function commandForm(branches) {
  const names = branches.map((branch) => branch.title);
  const group = (label, reads) =>
    h("optgroup", { label }, options(names.filter((name) => name.startsWith("query") === reads)));
  const command = h("select", group("Look", true), group("Repair", false));
  const [purpose, holder] = [h("small"), h("div.stack")];
  let fields, shown;
  /** What was typed under each other command, less its ids. */
  const setAside = new Map();
  /** Ids follow from one command to the next, so that a record can be picked first and its repair after. */
  let ids = {};
  /** The parameters that a prepared repair leaves to be filled in. With any, the rest are folded away. */
  let wanted = [];

  function show(values) {
    const { description, properties } = branches.find((branch) => branch.title === command.value);
    purpose.textContent = description;
    // The schema lets any one field be left out, but a repair that wants only one needs it.
    const required = [...(properties.params.required ?? []), ...(wanted.length === 1 ? wanted : [])];
    fields = schemaFields({ ...properties.params, required }, values, ["params"]);
    shown = command.value;
    const keys = Object.keys(properties.params.properties);
    const needed = [...wanted, ...Object.keys(values), ...required];
    const folded = fields.nodes.filter((node, index) => wanted.length && !needed.includes(keys[index]));
    fill(
      holder,
      fields.nodes.filter((node) => !folded.includes(node)),
      folded.length > 0 && h("details", h("summary", "Other parameters"), h("div.stack", folded)),
    );
    const first = keys.findIndex((key) => wanted.includes(key));
    const target = first < 0 ? command : fields.nodes[first].querySelector("input, select, textarea, button");
    command.removeAttribute("data-wanted");
    target.setAttribute("data-wanted", "");
  }

  const read = () => ({ command: command.value, params: fields.read() });

  function clear() {
    ids = {};
    show({});
  }

  command.addEventListener("change", () => {
    const typed = fields.read();
    const others = Object.entries(typed).filter(([key]) => !(key in idsIn(typed)));
    if (others.length) setAside.set(shown, Object.fromEntries(others));
    [ids, wanted] = [{ ...ids, ...idsIn(typed) }, []];
    show({ ...ids, ...setAside.get(command.value) });
    setAside.delete(command.value);
    command.dispatchEvent(new Event("input", { bubbles: true }));
  });
  command.value = "query_store_health";
  show({});
  return {
    node: h("div.stack", field("Command", command, purpose), holder),
    read,
    clear,
    typed: () => [fields.read(), [...setAside]],
    played: (action) => JSON.stringify(action) === JSON.stringify(read()) && clear(),
    load(action, blanks = []) {
      command.value = action.command;
      [ids, wanted] = [idsIn(action.params), blanks];
      setAside.clear();
      show(action.params);
    },
  };
}

/** The same, for the console. */
export const auditCommands = (branches) =>
  Object.fromEntries(
    branches.map(({ title: command, description, properties }) => [
      command,
      { ...properties.params, description, action: (params) => ({ command, params }) },
    ]),
  );
