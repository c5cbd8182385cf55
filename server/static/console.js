// A terminal: type a command or an action, and read the reply.

import * as api from "./api.js";
import { h } from "./dom.js";
import { json, signed } from "./format.js";
import { parseJson } from "./forms.js";

const KEPT_LINES = 200;
const PACE_MS = 500;
const HELP = `Play an action as JSON, or by its name:
  {"action": "noop"}
  order product=Product_A quantity=5
  query_products search="linen shirt"

pass            change nothing
example         suggest an action
reset TASK SEED start an episode
watch POLICY    let a policy play
stop            take over from it
show FIELD      read the observation
tasks state grade schema clear help`;

/** `key=value key="two words" key=["a", "b"]`, or one JSON object. The server reads numbers from text. */
function parseParameters(typed) {
  if (typed.startsWith("{")) return parseJson(typed, "That");
  const parameters = {};
  const stray = typed.replace(/(\w+)=("(?:[^"\\]|\\.)*"|\[.*?\](?=\s|$)|\S*)/g, (pair, key, value) => {
    parameters[key] = /^["[]/.test(value) ? parseJson(value, key) : value;
    return "";
  });
  if (stray.trim()) throw new Error(`Write parameters as key=value, not: ${stray.trim()}`);
  return parameters;
}

export function consolePanel(player, runner, summary) {
  const log = h("div.log", { role: "log", tabindex: 0, "aria-label": "Console output" });
  const prompt = h("input", {
    "aria-label": "Command",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const typedBefore = [];
  let recalled = 0;

  function print(reply, kind = "reply") {
    log.append(h(`pre.${kind}`, typeof reply === "string" ? reply : json(reply)));
    while (log.childElementCount > KEPT_LINES) log.firstChild.remove();
    log.scrollTop = log.scrollHeight;
  }

  function episode() {
    if (!player.episode) throw new Error(player.obstacle);
    return player.episode;
  }

  function outcome({ reward, data }) {
    const { grade } = episode();
    const answer = data && Object.keys(data).length > 0 && json(data);
    return [answer, `${summary()} Reward ${signed(reward)}.`, grade && json(grade)]
      .filter(Boolean)
      .join("\n");
  }

  const commands = {
    help: () => HELP,
    clear: () => log.replaceChildren(),
    tasks: () => player.tasks.map(({ name, description }) => `${name}\n  ${description}`).join("\n"),
    state: () => api.get("state"),
    grade: () => api.get("grade"),
    schema: () => episode().schema.action,
    pass: async () => outcome(await player.pass()),
    stop: () => runner.stop().then(() => "Stopped."),
    watch: (policy = "heuristic") =>
      runner.start(policy, PACE_MS).then(() => `The ${policy} policy is playing.`),
    async example() {
      prompt.value = JSON.stringify(await player.example());
      return "Press Enter to play it.";
    },
    async reset(...given) {
      const isSeed = /^\d+$/.test(given[0]) && !player.tasks.some(({ name }) => name === given[0]);
      await player.reset(
        ...(given.length && !isSeed ? given : [episode().task.name, given[0] ?? `${episode().seed}`]),
      );
      return summary();
    },
    show(name) {
      const { observation } = episode();
      if (!name) return observation;
      if (Object.hasOwn(observation, name)) return json(observation[name]);
      throw new Error(`There is no field ${name}. There are: ${Object.keys(observation).join(", ")}`);
    },
  };

  /** A mistyped name is caught here, since in an audit it would cost a step. */
  function actionNamed(name, rest) {
    const { observation, schema } = episode();
    if (observation.available_commands?.includes(name))
      return { command: name, params: parseParameters(rest) };
    if (Object.hasOwn(schema.action.discriminator?.mapping ?? {}, name))
      return { action: name, ...parseParameters(rest) };
    throw new Error(`There is no command ${name}. Type help.`);
  }

  async function run(line) {
    const [name, ...given] = line.split(/\s+/);
    if (Object.hasOwn(commands, name)) return commands[name](...given);
    const action = line.startsWith("{")
      ? parseJson(line, "That")
      : actionNamed(name, line.slice(name.length).trim());
    return outcome(await player.step(action));
  }

  async function onsubmit(event) {
    event.preventDefault();
    const line = prompt.value.trim();
    if (!line) return;
    recalled = typedBefore.push(line);
    prompt.value = "";
    print(line, "typed");
    try {
      const reply = await run(line);
      if (reply !== undefined) print(reply);
    } catch (error) {
      print(error.message, "error");
      prompt.value ||= line;
      prompt.select();
    }
  }

  prompt.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.stopPropagation(); // Ctrl+Enter would also send the form's action.
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    recalled = Math.min(Math.max(recalled + move, 0), typedBefore.length);
    prompt.value = typedBefore[recalled] ?? "";
  });

  print(HELP);
  return { label: "Console", stays: true, node: h("div.console", log, h("form", { onsubmit }, prompt)) };
}
