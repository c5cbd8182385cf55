// The card in which the next action is built and sent.

import { byId, dim, fill, say } from "./dom.js";
import { chips, choose } from "./forms.js";

/** A view gives two editors, `form` and `raw`. Each is `{node, read(), load(action), clear()}`. */
export class Composer {
  #player;
  #view = null;
  #mode = "form";
  #rawEdited = false;
  #modes = chips(
    "Mode",
    [
      ["form", "Form"],
      ["raw", "Raw"],
    ],
    "form",
    (mode) => this.#switchTo(mode),
  );

  constructor(player) {
    this.#player = player;
    byId("modes").append(this.#modes);
    byId("raw").addEventListener("input", () => (this.#rawEdited = true));
    byId("form").addEventListener("removed", () => {
      if (document.activeElement === document.body) byId("submit").focus();
      player.changed(); // The tables show what is in the form.
    });
    player.addEventListener("step", () => say(byId("rejection"), ""));
    byId("pass").addEventListener("click", () => this.attempt(() => player.pass()));
    byId("example").addEventListener("click", () =>
      this.attempt(async () => this.#load(await player.example())),
    );
    byId("composer").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#submit();
    });
  }

  set(view) {
    this.#view = view;
    this.#rawEdited = false;
    this.#modes.hidden = !view.form;
    fill(byId("form"), view.form?.node);
    fill(byId("raw"), view.raw.node);
    say(byId("rejection"), "");
    this.#switchTo(view.form ? "form" : "raw");
  }

  draw() {
    const { obstacle, busy } = this.#player;
    for (const id of ["submit", "pass", "example"]) dim(byId(id), obstacle || busy);
    byId("composer").setAttribute("aria-busy", String(busy));
    this.#view?.form?.draw?.();
  }

  /** Something outside this card has written in the form, so that is what to send. */
  showForm({ focus = false } = {}) {
    this.#switchTo("form");
    this.#view.form.draw?.();
    if (!focus) return;
    (byId("form").querySelector("[data-wanted]") ?? byId("submit")).focus();
  }

  /** Run `work` unless a step is in flight, and show why if it fails. */
  async attempt(work) {
    const { busy, obstacle } = this.#player;
    if (busy) return;
    say(byId("rejection"), obstacle);
    if (obstacle) return;
    try {
      await work();
    } catch (error) {
      say(byId("rejection"), error.message);
    }
  }

  #submit() {
    return this.attempt(async () => {
      const view = this.#view;
      const action = view[this.#mode].read();
      const observation = await this.#player.step(action).catch((error) => {
        throw new Error(`Not played: ${named(error.message, action)}`);
      });
      // Some mistakes cost the step instead of being refused. What was typed stays then too.
      const complaint = view.complaint?.(observation);
      if (complaint) return say(byId("rejection"), complaint);
      view.form?.clear();
      view.raw.clear();
      this.#rawEdited = false;
      this.#player.changed();
    });
  }

  #load(action) {
    this.#view.form?.load(action);
    this.#view.raw.load(action);
    this.#rawEdited = false;
    this.#player.changed();
  }

  #switchTo(mode) {
    const { form, raw } = this.#view;
    if (mode === "raw" && form && !this.#rawEdited) raw.load(form.read());
    this.#mode = mode;
    choose(this.#modes, mode);
    for (const id of ["form", "raw"]) byId(id).hidden = id !== mode;
  }
}

/** The server counts a list's entries, as in `orders.3.quantity`. People know them by their product. */
function named(message, action) {
  return message.replace(/\b(\w+)\.(\d+)\.(\w+):/g, (path, list, index, key) => {
    const entry = action?.[list]?.[index];
    const name = entry?.product ?? entry?.topic;
    return typeof name === "string" ? `${name}, ${key}:` : path;
  });
}
