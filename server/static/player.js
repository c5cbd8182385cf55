// The page's one episode. Only this module changes it, and only to what the server has said.

import * as api from "./api.js";
import { plainDigits } from "./format.js";

const [QUICKEST_POLL_MS, SLOWEST_POLL_MS] = [30, 250];
const [OUT_OF_TURN, EXPIRED, FAILED, FULL] = [409, 410, 500, 503];
const LARGEST_SEED = 2n ** 63n - 1n;

/** The server sends the reward beside the observation. */
const stateOf = ({ observation, reward, done, commentary }) => ({
  observation: { ...observation, reward },
  commentary,
  step: commentary.step_count,
  total: commentary.total_reward,
  grade: commentary.grade,
  done,
});

export const sameAction = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const defaultPolicy = ({ policies }) =>
  policies.includes("heuristic") ? "heuristic" : (policies[0] ?? "noop");

/** Events: `begin`, `step` with its action, `error` with its message, and `change` when there is more to draw. */
export class Player extends EventTarget {
  episode = null;
  /** What the page is waiting for, if anything. */
  waiting = "";
  /** The policy that is playing, if any. */
  policy = "";
  #session = null;
  #run = null;
  #queue = Promise.resolve();
  #queued = 0;

  constructor(tasks) {
    super();
    this.tasks = tasks;
  }

  get busy() {
    return this.#queued > 0;
  }

  get underWay() {
    return Boolean(this.episode?.step && !this.episode.done && !this.episode.gone);
  }

  /** Every step that a replay of this episode would play, or none if the page has missed any. */
  get replayable() {
    const { steps, step, toReplay } = this.episode;
    return steps.length === step ? [...steps, ...toReplay] : [];
  }

  /** Why a step by hand cannot be taken just now. */
  get obstacle() {
    if (!this.episode) return "No episode has begun: reset first.";
    if (this.episode.gone) {
      const remedy = this.replayable.length && !this.episode.done ? "replay its steps" : "start it again";
      return `This episode is gone from the server: ${remedy} to go on.`;
    }
    if (this.episode.toReplay.length) return "The replay is unfinished: replay the rest, or drop it.";
    if (this.policy) return `The ${this.policy} policy is playing: stop it to take over.`;
    return this.episode.done ? "The episode is over: reset to start another." : "";
  }

  /** The task and seed that a reset would start. `seedText` is as typed; left blank, it is the task's own. */
  async choice(taskName, seedText = "") {
    const digits = plainDigits(seedText);
    if (!/^\d*$/.test(digits) || BigInt(digits) > LARGEST_SEED)
      throw new Error(`The seed must be a whole number from 0 to ${LARGEST_SEED}.`);
    const task = this.tasks.find(({ name }) => name === taskName) ?? (await api.tasks(taskName))[0];
    return { task, seed: BigInt(digits || task.default_seed) };
  }

  /** Start an episode, and replay `steps` in it. If that fails to start, the old one goes on. */
  start({ task, seed }, steps = []) {
    return this.#enqueue(`Starting ${task.name}`, async () => {
      const [schema, board] = await Promise.all([api.schema(task.name), api.board(task)]);
      const opening = await this.#open(task, seed);
      if (!this.tasks.some(({ name }) => name === task.name)) this.tasks.push(task);
      const record = { steps: [], toReplay: [...steps], byHand: 0, baselines: null, gone: false };
      this.episode = { task, seed, schema, board, ...record, ...stateOf(opening) };
      [this.policy, this.#run] = ["", null];
      this.#emit("begin");
      await this.#replay();
    });
  }

  /** Go on with a replay that was interrupted. */
  resumeReplay() {
    return this.#enqueue("Replaying the steps", () => this.#replay());
  }

  dropReplay() {
    this.episode.toReplay = [];
    this.changed();
  }

  async reset(taskName, seedText) {
    await this.start(await this.choice(taskName, seedText));
  }

  step(action) {
    return this.#enqueue("Playing the step", () => this.#play(action));
  }

  pass() {
    return this.#enqueue("Playing the step", async () => this.#play((await this.#examples()).pass_action));
  }

  async example() {
    return (await this.#examples()).example_action;
  }

  /** An action's mistakes, cost and risks. */
  quote(action, signal) {
    return this.#ask((session) => session.post("quote", { action }, { signal }));
  }

  /** The reply of a route that only reads. */
  async read(route) {
    await this.catchUp();
    return this.#ask((session) => session.get(route));
  }

  /** Let a policy take over, until the end or `stop`. */
  watch(policy, intervalMs) {
    return this.#enqueue(`Starting the ${policy} policy`, async () => {
      if (this.obstacle) throw new Error(this.obstacle);
      const { episode } = this;
      const request = { mode: policy, interval_ms: intervalMs, expected_step: episode.step };
      await this.#ask((session) => session.post("live/start", request)).catch((error) => {
        // An earlier copy of this request has started it.
        if (error.status !== OUT_OF_TURN || episode.step === request.expected_step) throw error;
      });
      this.#follow(policy, intervalMs);
    });
  }

  stop() {
    return this.#enqueue("Stopping the policy", async () => {
      if (this.#run) await this.#ask((session) => session.post("live/stop"));
      await this.#run;
    });
  }

  /** Take in the steps that the page has missed, or learn that the episode is gone. */
  async catchUp() {
    const { episode } = this;
    if (!episode || episode.gone) return {};
    const seen = episode.step;
    const news = await this.#session.get(`steps?after=${seen}`, { prompt: true }).catch((error) => {
      if (![OUT_OF_TURN, EXPIRED].includes(error.status)) throw error;
    });
    if (this.episode !== episode) return {};
    if (!news || news.step_count < seen) {
      episode.gone = true;
      this.changed();
      return {};
    }
    // A policy's newest step has no tick number for a moment.
    for (const { tick, action, result } of news.steps) this.#record(action, result, !tick && !news.playing);
    if (news.playing) this.#follow(news.playing, SLOWEST_POLL_MS);
    return news;
  }

  changed(fields = {}) {
    Object.assign(this, fields);
    this.#emit("change");
  }

  async #open(task, seed) {
    const session = new api.Session();
    const reset = () => session.reset(task.name, seed);
    const opening = await reset().catch(async (error) => {
      if (error.status !== FULL || !this.#session) throw error;
      await this.#session.post("close"); // The only place to be had is this page's own.
      await this.catchUp();
      return reset();
    });
    this.#session?.close();
    this.#session = session;
    return opening;
  }

  /** A step leaves `toReplay` only once it is recorded, so an interruption loses none. */
  async #replay() {
    const { episode } = this;
    while (episode.toReplay.length) await this.#send(episode.toReplay[0].action);
  }

  async #play(action) {
    if (this.obstacle) throw new Error(this.obstacle);
    return this.#send(action);
  }

  async #send(action) {
    const { episode } = this;
    const request = { action, expected_step: episode.step };
    try {
      this.#record(action, await this.#ask((session) => session.post("step", request)), true);
    } catch (error) {
      if (episode.step === request.expected_step) throw error;
      // The reply was an error, but catching up may have shown that the step did play.
      const played = episode.steps.find(({ step }) => step === request.expected_step + 1);
      if (!sameAction(played?.action, action))
        throw new Error("The episode had moved on. The page has caught up, and History shows what was played.");
    }
    return episode.observation;
  }

  #examples() {
    return this.#ask((session) => session.get("example"));
  }

  /** A refusal may mean that the page is behind, so it catches up before anyone is told. */
  async #ask(request) {
    if (!this.episode || this.episode.gone) throw new Error(this.obstacle);
    try {
      return await request(this.#session);
    } catch (error) {
      if ([OUT_OF_TURN, EXPIRED].includes(error.status) || error.status >= FAILED) await this.catchUp();
      throw this.episode.gone ? new Error(this.obstacle) : error;
    }
  }

  /** A step may be heard of twice, or after a later one. */
  #record(action, result, sentByPage) {
    const { episode } = this;
    const { step_count: step, change, news } = result.commentary;
    if (step <= episode.step) return;
    const byHand = episode.toReplay.shift()?.byHand ?? sentByPage;
    if (result.done) episode.toReplay = []; // The task's files may have been edited since.
    Object.assign(episode, stateOf(result), { byHand: episode.byHand + byHand });
    episode.steps.push({ step, action, byHand, reward: result.reward, change, news });
    this.#emit("step", action);
    this.changed();
    if (episode.done) this.#fetchBaselines(episode);
  }

  /** Short polls, since a browser has only six connections for all its tabs on a server. */
  #follow(policy, intervalMs) {
    if (this.#run) return;
    const { episode } = this;
    const poll = async () => {
      let news;
      do {
        await api.pause(Math.min(Math.max(intervalMs / 2, QUICKEST_POLL_MS), SLOWEST_POLL_MS));
        news = this.episode === episode ? await this.catchUp() : {};
      } while (news.playing);
      return news.error;
    };
    this.#run = poll()
      .catch(({ message }) => message)
      .then((error) => {
        if (this.episode !== episode) return;
        this.#run = null;
        this.changed({ policy: "" });
        if (error) this.#emit("error", error);
      });
    this.changed({ policy });
  }

  async #fetchBaselines(episode) {
    const session = this.#session;
    const lost = () => {
      const unplayed = (baseline) =>
        baseline.grade ? baseline : { ...baseline, left_out: "the server has lost the episode" };
      return { finished: true, rivals: (episode.baselines?.rivals ?? [{ policy: "noop" }]).map(unplayed) };
    };
    while (!episode.baselines?.finished) {
      const baselines = await session.get("rivals").catch(lost);
      if (JSON.stringify(baselines) !== JSON.stringify(episode.baselines)) {
        episode.baselines = baselines;
        this.changed();
      }
      await api.pause(SLOWEST_POLL_MS);
    }
  }

  /** Runs the work that changes the episode one piece at a time, in order. */
  #enqueue(waiting, work) {
    this.#queued += 1;
    const outcome = this.#queue.then(async () => {
      this.changed({ waiting });
      try {
        return await work();
      } finally {
        this.#queued -= 1;
        this.changed({ waiting: "" });
      }
    });
    this.#queue = outcome.catch(() => {}); // The caller reports it.
    return outcome;
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
