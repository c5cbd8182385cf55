// The server's public routes. A request that gets no answer is sent again, so each must be safe to repeat.

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const FIRST_TIMEOUT_MS = 10_000;
/** What a proxy says when it has not reached the server, or has given up on it. */
const NO_ANSWER = [408, 429, 502, 503, 504];

// Relative to this file, so that a proxy may serve the page under any prefix.
const address = (route) => new URL(`../${route}`, import.meta.url);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class ApiError extends Error {
  constructor(status, reply) {
    super(reply?.detail ?? `The server answered with status ${status}.`);
    this.status = status;
  }
}

/** Its `change` event comes when requests start or stop going unanswered. */
export const connection = new (class extends EventTarget {
  #unanswered = new Set();

  get lost() {
    return this.#unanswered.size > 0;
  }

  note(request, unanswered) {
    const before = this.lost;
    this.#unanswered[unanswered ? "add" : "delete"](request);
    if (this.lost !== before) this.dispatchEvent(new Event("change"));
  }
})();

async function attempt(route, options) {
  const response = await fetch(address(route), { ...options, cache: "no-store" });
  if (response.ok) return response.status === 204 ? null : response.json();
  const reply = await response.json().catch(() => null);
  if (NO_ANSWER.includes(response.status) && !reply?.code) throw new Error("No answer.");
  throw new ApiError(response.status, reply);
}

/** Ends with a reply, a refusal or `signal`. Silence counts as a lost connection only on a `prompt` route. */
async function call(route, { signal = new AbortController().signal, prompt, ...options } = {}) {
  let [wait, timeoutMs] = [FIRST_PAUSE_MS, FIRST_TIMEOUT_MS];
  try {
    for (;;) {
      const timeout = AbortSignal.timeout(timeoutMs);
      try {
        return await attempt(route, { ...options, signal: AbortSignal.any([signal, timeout]) });
      } catch (error) {
        if (error instanceof ApiError || signal.aborted) throw error;
        connection.note(options, prompt || !timeout.aborted);
      }
      if (timeout.aborted) timeoutMs *= 2;
      await pause(wait);
      wait = Math.min(2 * wait, LONGEST_PAUSE_MS);
    }
  } finally {
    connection.note(options, false);
  }
}

const open = new Set();
addEventListener("pagehide", ({ persisted }) => persisted || open.forEach((session) => session.close()));

/** Each episode has its own, so that a request that comes late cannot land in the next. */
export class Session {
  // Held in memory only: a duplicated tab is given a copy of sessionStorage, and would share the episode.
  #id = `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  #closing = new AbortController();

  /** `seed` is a BigInt, since a seed may be larger than a JavaScript number holds exactly. */
  reset(taskName, seed) {
    open.add(this);
    // The page plays a shop's held-out dates, so that its figures can stand beside those of `compare`.
    const body = `{"task_name":${JSON.stringify(taskName)},"seed":${seed},"held_out":true,"commentary":true}`;
    return this.get("reset", { method: "POST", body });
  }

  get(route, { signal, ...options } = {}) {
    const signals = [this.#closing.signal, signal].filter(Boolean);
    return call(route, {
      ...options,
      headers: { "X-Session-Id": this.#id },
      signal: AbortSignal.any(signals),
    });
  }

  post(route, body = {}, options = {}) {
    return this.get(route, { ...options, method: "POST", body: JSON.stringify(body) });
  }

  close() {
    this.#closing.abort();
    if (open.delete(this)) navigator.sendBeacon(address(`close?session=${this.#id}`));
  }
}

const named = (taskName) => `task_name=${encodeURIComponent(taskName)}`;
export const schema = (taskName) => call(`schema?${named(taskName)}`);
/** All that are listed, or the one named, which need not be. */
export const tasks = async (taskName = "") => (await call(`tasks?held_out=true&${named(taskName)}`)).tasks;

/** The function that makes a task's view. If its module does not load, that function throws the cause. */
export async function board({ board: name }) {
  try {
    return name && (await import(`./${name}`)).default;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}
