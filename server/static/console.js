// The console: a terminal for typing a command or an action, and what each command does.

import { choiceIn, parametersIn, signature, wordsIn } from "./console-words.js";
import { h } from "./dom.js";
import { json, signed, withSign, words } from "./format.js";
import { parseJson } from "./forms.js";
import { defaultPolicy } from "./player.js";

const KEPT_LINES = 200;

/** `page` is `{player, composer, board, restart}`. */
export function consolePanel(page) {
  const help = h("pre.reply");
  const log = h("div.log", { role: "log", tabindex: 0, "aria-label": "Console output" }, help);
  const prompt = h("input", {
    "aria-label": "Command",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const commands = new Commands(page, {
    clear: () => log.replaceChildren(),
    suggest: (line) => (prompt.value = line),
  });
  const typedBefore = [];
  let recalled = 0;
  /** The line that was being typed when an earlier one was recalled. */
  let unsent = "";

  function print(reply, kind = "reply") {
    log.append(h(`pre.${kind}`, typeof reply === "string" ? reply : json(reply)));
    while (log.childElementCount > KEPT_LINES) log.firstChild.remove();
    log.scrollTop = log.scrollHeight;
  }

  async function onsubmit(event) {
    event.preventDefault();
    const line = prompt.value.trim();
    if (!line) return;
    recalled = typedBefore.push(line);
    prompt.value = unsent = "";
    print(line, "typed");
    try {
      const reply = await commands.run(line);
      if (reply !== undefined) print(reply);
    } catch (error) {
      print(error.message, "error");
      if (prompt.value) return;
      prompt.value = line;
      prompt.select();
    }
  }

  prompt.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.stopPropagation(); // Ctrl+Enter would also send the form's action.
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!move) return;
    event.preventDefault();
    if (recalled === typedBefore.length) unsent = prompt.value;
    recalled = Math.min(Math.max(recalled + move, 0), typedBefore.length);
    prompt.value = typedBefore[recalled] ?? unsent;
  });
  page.player.addEventListener("begin", () => (help.textContent = commands.help()));

  return { label: "Console", stays: true, node: h("div.console", log, h("form", { onsubmit }, prompt)) };
}

const PACE_MS = 500;
const USAGE_WIDTH = 21;

/** An action's own name, from the view's `commands`, is tried after these. */
class Commands {
  #page;
  #own;

  constructor(page, terminal) {
    const { player } = (this.#page = page);
    // Each is what may follow its name, what it does, and the function that takes those words.
    this.#own = {
      pass: [[], "change nothing", async () => this.#outcome(await player.pass())],
      example: [[], "put a valid action on the prompt", () => this.#suggest(terminal)],
      reset: [["TASK", "SEED"], "start an episode", (...given) => this.#reset(given)],
      watch: [["POLICY"], "let a policy play", (policy) => this.#watch(policy)],
      stop: [[], "take over from it", () => this.#stop()],
      show: [["FIELD"], "print the observation, or one field", (name) => this.#show(name)],
      tasks: [
        [],
        "list them",
        () => player.tasks.map((each) => `${each.name}\n  ${each.description}`).join("\n"),
      ],
      state: [[], "print where the episode stands", () => player.read("state")],
      grade: [[], "print its totals so far", () => player.read("grade")],
      schema: [[], "print the action's JSON Schema", () => player.episode.schema.action],
      clear: [[], "empty this log", terminal.clear],
      help: [[], "print this", () => this.help()],
    };
  }

  help() {
    const { task, commentary } = this.#page.player.episode;
    const named = Object.entries(this.#page.board.view.commands).map(([name, command]) =>
      `  ${signature(name, command)}\n      ${command.description ?? ""}`.trimEnd(),
    );
    const own = Object.entries(this.#own).map(
      ([name, [, does]]) => `  ${this.#usage(name).padEnd(USAGE_WIDTH)}${does}`,
    );
    return [
      `${task.name}: ${commentary.goal}\n`,
      named.length
        ? 'Play a step as JSON, or by name. Put "quotes" round a value with spaces.'
        : "Play a step as JSON.",
      ...named,
      "\nAlso:",
      ...own,
      `\nPolicies: ${task.policies.join(", ") || "noop"}`,
    ].join("\n");
  }

  async run(line) {
    const [name] = line.split(/\s/, 1);
    const rest = line.slice(name.length).trim();
    if (Object.hasOwn(this.#own, name)) {
      const [[takes, , run], given] = [this.#own[name], wordsIn(rest)];
      // A task's name may be several words, so `reset` counts for itself.
      if (given.length <= takes.length || name === "reset") return run(...given);
      throw new Error(
        `Nothing was done: "${given.slice(takes.length).join(" ")}" is extra. Type ${this.#usage(name)}.`,
      );
    }
    const action = line.startsWith("{") ? parseJson(line, "That") : this.#actionNamed(name, rest);
    const observation = await this.#page.composer.play(action);
    return observation ? this.#outcome(observation) : "Not played.";
  }

  #usage(name) {
    return [name, ...this.#own[name][0].map((word) => `[${word}]`)].join(" ");
  }

  #actionNamed(name, rest) {
    const { commands } = this.#page.board.view;
    if (!Object.hasOwn(commands, name))
      throw new Error(`There is no command ${name} in this task. Type help.`);
    return commands[name].action(parametersIn(rest, name, commands[name]));
  }

  #outcome({ reward, data }) {
    const { view } = this.#page.board;
    const { grade, commentary } = this.#page.player.episode;
    const gain = `${words(commentary.figure)} ${withSign(view.money)(commentary.change)}, reward ${signed(reward)}.`;
    const answer = data && Object.keys(data).length > 0 && json(data);
    const news = commentary.news.map((each) => each.text);
    return [answer, `${view.summary()} ${gain}`, ...news, ...commentary.verdict, grade && json(grade)]
      .filter(Boolean)
      .join("\n");
  }

  async #suggest(terminal) {
    terminal.suggest(JSON.stringify(await this.#page.player.example()));
    return "Press Enter to play it.";
  }

  async #reset(given) {
    const { player, board, restart } = this.#page;
    const { task, seed } = player.episode;
    const names = player.tasks.map(({ name }) => name);
    const chosen = choiceIn(given, names);
    const started = await restart(chosen.name ?? task.name, chosen.seed ?? (chosen.name ? "" : String(seed)));
    return started
      ? `${player.episode.task.name}, seed ${player.episode.seed}. ${board.view.summary()}`
      : "Not reset.";
  }

  async #watch(chosen) {
    const { player } = this.#page;
    const policy = chosen ?? defaultPolicy(player.episode.task);
    await player.watch(policy, PACE_MS);
    return `The ${policy} policy is playing.`;
  }

  async #stop() {
    const { player } = this.#page;
    if (!player.policy && !player.busy) return "No policy is playing.";
    await player.stop();
    return "Stopped.";
  }

  #show(name) {
    const { observation } = this.#page.player.episode;
    if (!name) return observation;
    if (Object.hasOwn(observation, name)) return json(observation[name]);
    throw new Error(`There is no field ${name}. There are: ${Object.keys(observation).join(", ")}`);
  }
}
