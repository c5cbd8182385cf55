// The card in which the next action is built and sent.

import { byId, dim, fill, say } from "./dom.js";
import { Draft } from "./draft.js";
import { chips, choose } from "./forms.js";
import { confirmed, isConfirming, keepFocus } from "./interaction.js";
import { sameAction } from "./player.js";
import { Quotes } from "./quotes.js";

const MODES = { form: "Form", raw: "Raw" };
const SECOND_PRESS_MS = 500;

export class Composer {
  #player;
  #quotes;
  #view = null;
  #drafts = {};
  #mode = "form";
  /** What the form held when Raw last took a copy of it. */
  #copied = null;
  #attempting = false;
  /** When an action was last submitted, and what the editor was left with. */
  #submitted = { at: -Infinity };
  /** A submitted action whose reply was an error. It may yet turn out to have been played. */
  #unconfirmed = null;
  #modes = chips("Mode", Object.entries(MODES), "form", (mode) => this.#pick(mode));

  constructor(player) {
    this.#player = player;
    this.#quotes = new Quotes(player, byId("bill"));
    byId("modes").append(this.#modes);
    byId("composer").addEventListener("input", () => this.#drawState());
    byId("form").addEventListener("removed", () => player.changed()); // The tables show what is in the form.
    player.addEventListener("step", ({ detail: action }) => {
      say(byId("rejection"), "");
      if (sameAction(this.#unconfirmed?.action, action)) this.#unconfirmed.finish();
      this.#unconfirmed = null;
    });
    byId("pass").addEventListener("click", () => this.attempt(() => player.pass()));
    byId("example").addEventListener("click", () => this.attempt(() => this.#example()));
    byId("composer").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !this.#view) return;
      event.preventDefault();
      if (!isConfirming()) this.#submit();
    });
  }

  get holdsWork() {
    return Object.values(this.#drafts).some((draft) => draft.holdsWork);
  }

  set(view) {
    this.#view = view;
    this.#drafts = { ...(view.form && { form: new Draft(view.form) }), raw: new Draft(view.raw) };
    this.#copied = this.#unconfirmed = null;
    this.#modes.hidden = !view.form;
    this.#quotes.set(view);
    fill(byId("form"), view.form?.node);
    fill(byId("raw"), view.raw.node);
    say(byId("rejection"), "");
    this.#switchTo(view.form ? "form" : "raw");
  }

  /** Run `restart`, which begins the same task again, and put back what was typed. */
  async carryOver(restart) {
    const { form, raw } = this.#drafts;
    const [mode, action, texts] = [this.#mode, form?.holdsWork && form.peek(), raw.holdsWork && raw.boxes()];
    const putBack = () => {
      if (action) this.#drafts.form?.editor.load(action);
      if (texts) this.#drafts.raw.boxes(texts);
      if (this.#drafts[mode]) this.#switchTo(mode);
    };
    // At the start, since a replay may be interrupted before its end.
    this.#player.addEventListener("begin", putBack, { once: true });
    await restart().finally(() => this.#player.removeEventListener("begin", putBack));
  }

  draw() {
    this.#view?.form?.draw?.();
    this.#drawState();
  }

  /** Something outside this card has written in the form, so that is what to send. */
  showForm({ focus = false } = {}) {
    this.#switchTo("form");
    this.draw();
    if (focus) (byId("form").querySelector("[data-wanted]") ?? byId("submit")).focus();
  }

  /** Fill in the form with `form.load(...given)`, after asking if that would replace something. */
  async prepare(...given) {
    if (this.#drafts.form.holdsWork && !(await replacing("this one"))) return;
    this.#drafts.form.load(...given);
    this.showForm({ focus: true });
  }

  /** Play an action from elsewhere, with the same checks. It gives nothing if the person thinks better of it. */
  async play(action, options) {
    if (this.#player.obstacle) throw new Error(this.#player.obstacle);
    if (!(await this.#quotes.approve(action, options))) return null;
    return this.#player.step(action).catch((error) => {
      throw error.status < 500 ? new Error(`Not played: ${error.message}`) : error;
    });
  }

  /** Run `work` unless a step is in flight, and show why if it fails. */
  async attempt(work) {
    const { busy, obstacle } = this.#player;
    if (busy || this.#attempting) return;
    say(byId("rejection"), obstacle);
    if (obstacle) return;
    this.#attempting = true;
    this.#drawState();
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") say(byId("rejection"), error.message);
    }
    this.#attempting = false;
    this.#player.changed();
  }

  #drawState() {
    const { obstacle } = this.#player;
    const busy = this.#player.busy || this.#attempting;
    const { form, raw } = this.#drafts;
    const inHand = this.#drafts[this.#mode];
    const setAside = inHand === form ? raw.holdsWork : form?.holdsWork && form.text !== this.#copied;
    for (const id of ["submit", "pass", "example"]) dim(byId(id), obstacle || busy);
    byId("composer").setAttribute("aria-busy", String(busy));
    say(
      byId("aside"),
      setAside && `What you typed in ${inHand === form ? "Raw" : "Form"} is kept, and not sent.`,
    );
    this.#quotes.preview(obstacle || inHand.blank ? null : inHand.peek());
    keepFocus();
  }

  #submit() {
    const { form, raw } = this.#drafts;
    const [view, draft, last] = [this.#view, this.#drafts[this.#mode], this.#submitted];
    const [text, at] = [draft.text, performance.now()];
    // The first press has emptied the editor, so a second on its heels would play nothing but a step.
    const leftOver = () => JSON.stringify([this.#player.episode.step, draft.peek()]);
    if (last.draft === draft && last.left === leftOver() && at - last.at < SECOND_PRESS_MS) return;
    const played = (action) => {
      // Some mistakes cost the step instead of being refused. What was typed stays then too.
      const complaint = view.complaint?.(this.#player.episode.observation);
      if (complaint) say(byId("rejection"), complaint);
      else {
        if (draft === raw && form && form.text === this.#copied) form.editor.clear();
        if (draft === form && !raw.holdsWork) raw.editor.clear();
        draft.played(action, text);
      }
      this.#submitted = { draft, at, left: leftOver() };
    };
    return this.attempt(async () => {
      const action = draft.editor.read();
      this.#unconfirmed = null;
      const observation = await this.play(action, { inHand: true }).catch((error) => {
        if (error.status >= 500) this.#unconfirmed = { action, finish: () => played(action) };
        throw error;
      });
      if (observation) played(action);
    });
  }

  async #example() {
    const action = await this.#player.example();
    if (this.holdsWork && !(await replacing("an example"))) return;
    for (const draft of Object.values(this.#drafts)) draft.load(action);
    this.#copied = this.#drafts.form?.text;
  }

  /** Raw opens with a copy of the form, unless it has work of its own. */
  async #pick(mode) {
    const { form, raw } = this.#drafts;
    const hasNews = !form.blank && form.text !== this.#copied;
    this.#switchTo(mode);
    if (mode === "raw" && (!raw.holdsWork || (hasNews && (await replacing("a copy of the form"))))) {
      raw.load(form.editor.read());
      this.#copied = form.text;
    }
    this.#drawState();
  }

  #switchTo(mode) {
    this.#mode = mode;
    choose(this.#modes, mode);
    for (const id of Object.keys(MODES)) byId(id).hidden = id !== mode;
  }
}

const replacing = (what) =>
  confirmed({
    title: "Replace what you typed?",
    detail: `You have an action that has not been played. It would be replaced by ${what}.`,
    yes: "Replace it",
    no: "Keep it",
  });
