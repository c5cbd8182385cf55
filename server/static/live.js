// A built-in policy playing the page's episode, drawn from the server's event stream.

import * as api from "./api.js";

export class LiveRunner {
  #player;
  #report;
  #source = null;

  /** `report` is given the message of a run that breaks off. */
  constructor(player, report) {
    this.#player = player;
    this.#report = report;
    player.addEventListener("begin", () => this.#hangUp()); // A reset has stopped the run already.
  }

  /** Take over the episode under way. */
  start(policy, intervalMs) {
    const player = this.#player;
    return player.inTurn(`Starting the ${policy} policy`, async () => {
      if (player.obstacle) throw new Error(player.obstacle);
      await api.post("live/start", { mode: policy, interval_ms: intervalMs });
      player.changed({ policy });
      const source = (this.#source = api.stream());
      source.onmessage = ({ data }) => this.#draw(JSON.parse(data));
      source.addEventListener("end", ({ data }) => this.#finish(JSON.parse(data).error));
      source.onerror = () => this.#finish("The live stream broke off.");
    });
  }

  async stop() {
    if (this.#source) await api.post("live/stop"); // The stream then sends its last ticks, and `end`.
  }

  #draw({ step_count: step, action, result }) {
    if (result) this.#player.record(step, action, result);
  }

  async #finish(error) {
    const player = this.#player;
    const { episode } = player;
    this.#source.close();
    if (error) this.#report(error);
    const catchUp = async () => {
      if (player.episode !== episode) return;
      try {
        if (!episode.done) {
          await api.post("live/stop");
          await api.get("state"); // This waits for a step that was in flight when the run stopped.
          this.#draw(await api.get("live/latest"));
        }
        await player.fetchGrade();
      } finally {
        this.#hangUp();
      }
    };
    await player.inTurn("Stopping the policy", catchUp).catch(({ message }) => this.#report(message));
  }

  #hangUp() {
    this.#source?.close();
    this.#source = null;
    this.#player.changed({ policy: "" });
  }
}
