// The Shopify audit's board: the store's health, its rules, and a form built from the commands' schema.

import { answerPanels } from "./audit-answers.js";
import { seriesOf } from "./charts.js";
import { fill, h } from "./dom.js";
import { number, signed, toneOf, whole, words } from "./format.js";
import { field, options, schemaFields } from "./forms.js";

export default function auditView(episode, { composer, tabs, player }) {
  const now = () => episode.observation;
  const form = commandForm(episode.schema.action.oneOf);
  const answers = answerPanels(episode, {
    ask: (command, params = {}) => composer.attempt(() => player.step({ command, params })),
    prepare: (action, wanted) => composer.prepare(action, wanted),
  });
  const points = [];

  function record(action) {
    const { store_health_score: health, issues_remaining: left, reward } = now();
    points.push({ at: episode.step, health, left, reward: episode.step ? reward : null });
    const answered = action && answers.record(action);
    if (answered && !player.policy) tabs.suggest(answered);
  }
  record();

  const chart = (title, key, more, yRange) => ({
    title,
    unit: "Step",
    range: [-0.5, episode.task.max_steps + 0.5],
    yRange,
    series: [seriesOf(title, points, (point) => point[key], more)],
  });

  return {
    form,
    commands: auditCommands(episode.schema.action.oneOf),
    nameOf: ([, key, ...within]) => (key && !within.length ? words(key) : null),
    compared: [["Steps used", (grade) => whole(grade.steps_used)]],
    record,
    complaint: ({ message }) => message.startsWith("Failed") && `${message} The step was used.`,
    panels: [...answers.panels, rulesPanel(now().data)],
    figures: () => [
      ["Issues left", whole(now().issues_remaining)],
      ["Fixed", `${now().issues_fixed} of ${now().total_issues}`],
      ["Regressions", whole(now().metadata.regressions), now().metadata.regressions > 0 && "bad"],
      ["Steps left", whole(episode.task.max_steps - episode.step)],
    ],
    charts: () => [
      chart("Score", "health", {}, [0, 1.05]),
      chart("Issues left", "left"),
      chart("Reward", "reward", { bars: 1 }),
    ],
    summary: () => now().message,
    breakdown: () =>
      Object.entries(now().metadata.rewards).map(([name, value]) => [words(name), signed(value)]),
    verdict: (grade) => ({
      title: grade.issues_remaining ? "The steps ran out" : "The store is clean",
      figures: [
        ["Score", number(grade.score), toneOf(grade.score)],
        ["Fixed", `${grade.issues_fixed} of ${grade.total_issues}`],
        ["Regressions", whole(grade.regressions)],
        ["Steps used", whole(grade.steps_used)],
      ],
    }),
  };
}

function rulesPanel({ rules, standards }) {
  const rule = ([name, meaning]) => h("li", h("b", `${words(name)}: `), meaning);
  const node = h(
    "div.prose",
    h("h2", "What counts as an issue"),
    h("ul", Object.entries(rules).map(rule)),
    h("h2", "What counts as a fix"),
    h(
      "ul",
      standards.map((standard) => h("li", standard)),
    ),
  );
  return { label: "Rules", node };
}

const idsIn = (params) => Object.fromEntries(Object.entries(params).filter(([key]) => key.endsWith("_id")));

function commandForm(branches) {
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
const auditCommands = (branches) =>
  Object.fromEntries(
    branches.map(({ title: command, description, properties }) => [
      command,
      { ...properties.params, description, action: (params) => ({ command, params }) },
    ]),
  );
