// Saying what the page is waiting for, what went wrong, and that an episode is gone.

import { connection } from "./api.js";
import { button, byId, fill, h, say } from "./dom.js";
import { count } from "./format.js";
import { confirmed } from "./interaction.js";

const COMPILING =
  "The first use of a task or policy on a machine compiles it, which can take a minute or two.";
const UNANSWERED = "Is fashionsim serve still running? The page keeps trying, and will play no step twice.";
let waitingFor = "";

export const report = (message) => say(byId("trouble"), message);

export async function reporting(work) {
  report("");
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") report(error.message);
  }
}

/** The style sheet holds the note back for a moment, so that a quick reply shows nothing. */
export function showWaiting(what) {
  const note = byId("waiting");
  const [title, detail] = connection.lost ? ["The server does not answer", UNANSWERED] : [what, COMPILING];
  waitingFor = what;
  if (note.dataset.what === title) return;
  note.dataset.what = title;
  note.hidden = !title;
  fill(note, h("b", `${title}…`), h("span", detail));
}
connection.addEventListener("change", () => showWaiting(waitingFor));

export class Notices {
  #player;
  #composer;
  #stepAtStart = 0;
  /** The episode and state that the notice was last drawn for. */
  #offered = {};

  constructor(player, composer) {
    this.#player = player;
    this.#composer = composer;
    player.addEventListener("change", () => player.policy || (this.#stepAtStart = player.episode?.step));
  }

  draw() {
    const { episode, policy, waiting } = this.#player;
    const thinking = policy && episode.step === this.#stepAtStart;
    showWaiting(waiting || (thinking ? `Starting the ${policy} policy` : ""));
    const stalled = episode?.toReplay.length > 0 && !this.#player.busy;
    const state = episode?.gone && !episode.done ? "gone" : stalled && "stalled";
    const offered = this.#offered;
    byId("gone").hidden = !state;
    this.#offered = { episode, state, step: episode?.step };
    if (!state || Object.keys(this.#offered).every((key) => offered[key] === this.#offered[key])) return;
    fill(byId("gone"), state === "gone" ? this.#replayOffer(episode) : this.#resumeOffer(episode));
    byId("gone").scrollIntoView({ block: "nearest" });
  }

  /** A seed and its actions always give the same episode, so it can be brought back whole. */
  #replayOffer(episode) {
    const { task, seed } = episode;
    const steps = this.#player.replayable;
    const start = (replayed) => this.#composer.carryOver(() => this.#player.start(episode, replayed));
    const question = {
      title: `Start ${task.name} again, seed ${seed}?`,
      detail: `You would lose the ${count(steps.length, "step")} that can be replayed.`,
      yes: "Start it",
    };
    const afresh = async () => (!steps.length || (await confirmed(question))) && start([]);
    report("");
    return [
      h("p", h("b", "This episode is gone. "), "Its session expired, or the server was restarted."),
      steps.length > 0 &&
        this.#choice(`Replay its ${count(steps.length, "step")}`, () => start(steps), "primary"),
      this.#choice(`Start ${task.name} again, seed ${seed}`, afresh),
    ];
  }

  #resumeOffer({ step, toReplay }) {
    const others = `the remaining ${count(toReplay.length, "step")}`;
    const progress = `It has played ${step} of ${count(step + toReplay.length, "step")}.`;
    return [
      h("p", h("b", "The replay was interrupted. "), progress),
      this.#choice(`Replay ${others}`, () => this.#player.resumeReplay(), "primary"),
      this.#choice(`Drop ${others}`, () => this.#player.dropReplay()),
    ];
  }

  #choice(label, work, style) {
    return button(label, () => this.#player.busy || reporting(work), { class: style });
  }
}
