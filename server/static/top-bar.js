// Picking an episode, and starting or stopping a policy.

import { byId, dim, fill, h, say } from "./dom.js";
import { count, words } from "./format.js";
import { options } from "./forms.js";
import { confirmed } from "./interaction.js";
import { reporting } from "./notices.js";
import { defaultPolicy } from "./player.js";

const [task, seed, policy, pace] = ["task", "seed", "policy", "pace"].map(byId);

export class TopBar {
  #player;
  #composer;
  #starting = false;
  #playing = "";

  constructor(player, composer) {
    this.#player = player;
    this.#composer = composer;
    const onSubmit = (id, work) =>
      byId(id).addEventListener("submit", (event) => {
        event.preventDefault();
        reporting(work);
      });
    onSubmit("picker", () => this.restart(task.value, seed.value));
    onSubmit("runner", () => this.#watch());
    // Apart from Watch, or a press that came just after the end would start another episode.
    byId("stop").addEventListener("click", () => this.#stoppable && reporting(() => player.stop()));
    task.addEventListener("change", () => this.#pickTask());
    player.addEventListener("begin", () => this.#show(player.episode));
    addEventListener("beforeunload", (event) => this.#atStake().length && event.preventDefault());
    this.#offerTasks();
  }

  draw() {
    const { episode, policy: playing } = this.#player;
    // The console can start a policy too, and the bar must show what is being played.
    if (playing && playing !== this.#playing) this.#show(episode, playing);
    this.#playing = playing;
    policy.disabled = pace.disabled = Boolean(this.#player.policy);
    dim(byId("watch"), this.#stoppable);
    dim(byId("stop"), !this.#stoppable);
  }

  /** Start an episode, after asking if that would lose something. Gives whether it did start. */
  async restart(name, seedText, atStake = this.#atStake()) {
    const choice = await this.#player.choice(name, seedText);
    const question = {
      title: `Start ${choice.task.name}, seed ${choice.seed}?`,
      detail: `You would lose ${atStake.join(", and ")}.`,
      yes: "Start it",
    };
    if (atStake.length && !(await confirmed(question))) return false;
    await this.#player.start(choice);
    return true;
  }

  get #stoppable() {
    return this.#starting || Boolean(this.#player.policy);
  }

  #atStake() {
    const { episode, underWay } = this.#player;
    if (!episode || episode.done) return [];
    const replayable = episode.gone || episode.toReplay.length ? this.#player.replayable.length : 0;
    return [
      replayable
        ? `the ${count(replayable, "step")} that can be replayed`
        : underWay && episode.byHand && `the ${count(episode.byHand, "step")} that you played`,
      this.#composer.holdsWork && "the action that you typed",
    ].filter(Boolean);
  }

  async #watch() {
    const player = this.#player;
    const { episode } = player;
    if (this.#stoppable || player.busy) return;
    const picked = await player.choice(task.value, seed.value);
    const isShown = picked.task.name === episode?.task.name && picked.seed === episode.seed;
    if (episode?.done || !isShown) {
      const atStake = episode?.done && episode.byHand ? ["your result"] : this.#atStake();
      if (!(await this.restart(task.value, seed.value, atStake))) return;
    }
    this.#starting = true;
    try {
      await player.watch(policy.value, Number(pace.value));
    } catch (error) {
      if (!player.episode.gone) throw error; // That has a notice of its own.
    } finally {
      this.#starting = false;
    }
  }

  /** Picking a task starts it, unless that would throw something away. */
  #pickTask() {
    const current = this.#player.episode?.task;
    if (!current || seed.value === String(current.default_seed)) seed.value = "";
    if (!this.#player.underWay && !this.#atStake().length)
      reporting(() => this.restart(task.value, seed.value));
    else
      say(
        byId("hint"),
        task.value !== current.name && `Press Reset to leave this episode and start ${task.value}.`,
      );
  }

  #show(episode, chosen = policy.value) {
    const { name, policies } = episode.task;
    const wanted = policies.includes(chosen) ? chosen : defaultPolicy(episode.task);
    this.#offerTasks();
    fill(policy, options(policies.length ? policies : [wanted]));
    [task.value, seed.value, policy.value] = [name, episode.seed, wanted];
    say(byId("hint"), "");
    document.title = `${name} · fashionsim`;
    history.replaceState(null, "", `?${new URLSearchParams({ task: name, seed: episode.seed })}`);
  }

  #offerTasks() {
    const { tasks } = this.#player;
    if (task.length === tasks.length) return;
    const group = (environment) => {
      const names = tasks.filter((each) => each.environment === environment).map((each) => each.name);
      return h("optgroup", { label: words(environment) }, options(names));
    };
    fill(task, [...new Set(tasks.map((each) => each.environment))].map(group));
  }
}
