// Asking the server what the action in hand would cost, as it is typed and again before it is played.

import { fill, h, pairs } from "./dom.js";
import { confirmed } from "./interaction.js";
import { inWords, setRemarks } from "./remarks.js";

const TYPING_MS = 250;
const MISTAKES_NAMED = 10;

export class Quotes {
  #player;
  #bill;
  #view = null;
  /** The quote that is on show or on its way, as `{key, abort}`. */
  #latest = null;

  constructor(player, bill) {
    this.#player = player;
    this.#bill = bill;
  }

  set(view) {
    this.#view = view;
    this.#latest?.abort();
    this.#latest = null;
    this.preview(null);
  }

  /** Show the quote of `action` once the typing pauses. With none, show nothing. */
  preview(action) {
    const key = `${this.#player.episode.step} ${JSON.stringify(action)}`;
    if (key === this.#latest?.key) return;
    this.#latest?.abort();
    this.#latest = { key, abort() {} };
    if (!action) return this.#show(null);
    const asking = new AbortController();
    const timer = setTimeout(async () => {
      const quote = await this.#player.quote(action, asking.signal).catch(() => null);
      if (asking.signal.aborted) return;
      // A field that is still blank is no mistake yet.
      this.#show(
        quote && { ...quote, mistakes: quote.mistakes.filter(({ at }) => isTyped(at, action)) },
        action,
      );
    }, TYPING_MS);
    this.#latest = { key, abort: () => (clearTimeout(timer), asking.abort()) };
    this.#bill.setAttribute("aria-busy", "true");
  }

  /** Whether to play `action`, which the person is asked if it is risky. Its mistakes are thrown. */
  async approve(action, { inHand = false } = {}) {
    if (inHand) this.#latest?.abort();
    const { episode } = this.#player;
    const { step } = episode;
    const quote = await this.#player.quote(action).catch((error) => {
      if (!error.status) throw error; // Otherwise the step itself will say what is wrong.
    });
    if (inHand) this.#show(quote, action);
    if (quote?.mistakes.length) throw new Error(`Not played. ${this.#named(quote.mistakes, action)}`);
    const question = { title: "Play this step?", detail: quote?.warning, yes: "Play it anyway" };
    if (quote?.warning && !(await confirmed(question))) return false;
    if (this.#player.episode === episode && episode.step === step) return true;
    throw new Error("Not played, since the episode has moved on meanwhile.");
  }

  #named(mistakes, action) {
    const named = mistakes.slice(0, MISTAKES_NAMED).map((each) => inWords(each, action, this.#view.nameOf));
    return [...named, ...(mistakes.length > named.length ? ["There are more."] : [])].join("\n");
  }

  #show(quote, action) {
    const { money } = this.#view;
    const { cost, left, warning } = quote ?? {};
    const balance = left < 0 ? ["Short by", money(-left), "bad"] : ["Leaves", money(left)];
    setRemarks(quote, action, money);
    this.#bill.setAttribute("aria-busy", "false");
    fill(
      this.#bill,
      cost > 0 && h("dl", pairs([["Costs", money(cost)], ...(left == null ? [] : [balance])])),
      warning && !(left < 0) && h("small.warn", warning),
    );
  }
}

const isTyped = (at, action) => at.reduce((value, key) => value?.[key], action) !== undefined;
