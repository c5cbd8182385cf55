// The default view. It fills in what a board leaves out, and is all that an environment with no board has.

import { seriesOf } from "./charts.js";
import { h } from "./dom.js";
import { json, number, toneOf, whole, words } from "./format.js";
import { rawAction } from "./forms.js";

/**
 * A board's default export makes a view for one episode, from `(episode, {composer, tabs, player})`. It may
 * have any of these members:
 *
 * - `clock()`, `summary()`: text for how far the episode is, and for what the last step did.
 * - `figures()`, `breakdown()`: `[label, text]` pairs, for the episode and for the last step's reward.
 * - `money(amount)`: the text of a cost, or of the figure that counts.
 * - `charts()`: always the same number of `{title, unit, range, series}`; see charts.js.
 * - `panels`: tabs, each `{label, node, draw()}`; `tablePanel` in table.js makes one.
 * - `form`, `raw`: the action's editors, each `{node, read(), load(action), clear()}`; see draft.js.
 * - `nameOf(at)`: what to call the field at that path in an error message.
 * - `commands`: the console's actions by name; see console-words.js.
 * - `verdict(grade)`: the final card's `{title, figures}`.
 * - `compared`: further columns of the final card, each `[label, grade => text]`.
 * - `complaint(observation)`: why the last action failed, if it used up a step and did nothing.
 * - `record(action)`, `dispose()`: called after each step, and before the next episode's view is made.
 */
export function plainView(episode) {
  const rewards = () => episode.steps.map(({ step, reward }) => ({ at: step, reward }));
  const range = [0, episode.task.max_steps + 1];
  const { figure } = episode.commentary;
  return {
    raw: rawAction(),
    panels: [jsonPanel("Observation", () => episode.observation)],
    commands: kindsOfAction(episode.schema.action),
    money: number,
    nameOf: () => null,
    clock: () => `Step ${whole(episode.step)} of ${whole(episode.task.max_steps)}`,
    figures: () => [],
    charts: () => [
      {
        title: "Reward",
        unit: "Step",
        range,
        series: [seriesOf("Reward", rewards(), (p) => p.reward, { bars: 1 })],
      },
    ],
    summary: () => `Step ${episode.step}.`,
    breakdown: () => [],
    verdict: (grade) => ({
      title: "The episode is over",
      figures: [[words(figure), number(grade[figure]), toneOf(grade[figure])]],
    }),
    compared: [],
  };
}

export function jsonPanel(label, value) {
  const node = h("pre.json", { tabindex: 0 });
  return { label, node, draw: () => (node.textContent = json(value())) };
}

/** For the console, where an action is a union of kinds. */
function kindsOfAction({ discriminator, $defs: definitions }) {
  const command = ([kind, reference]) => {
    const { properties, required, description } = definitions[reference.split("/").at(-1)];
    const { [discriminator.propertyName]: _, ...others } = properties;
    const action = (given) => ({ [discriminator.propertyName]: kind, ...given });
    return [kind, { description, properties: others, required, action }];
  };
  return Object.fromEntries(Object.entries(discriminator?.mapping ?? {}).map(command));
}
