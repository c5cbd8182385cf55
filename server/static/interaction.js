// Guarding what the person does: confirmation dialogs, double presses and the keyboard focus.

import { byId } from "./dom.js";

export const isConfirming = () => byId("question").open;

/** Whether the person goes ahead. Enter and Escape both keep things as they are. */
export function confirmed({ title, detail, yes, no = "Go back" }) {
  const dialog = byId("question");
  if (isConfirming()) return Promise.resolve(false);
  for (const [part, text] of Object.entries({ title, detail, yes, no }))
    byId(`question-${part}`).textContent = text;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}

const DOUBLE_MS = 500;
const NEAR_PIXELS = 32;

/** Makes a double tap, a double click and a held key each count once, however quickly the server answers. */
export function countPressesOnce() {
  let last = { timeStamp: -Infinity };
  let byTouch = false;

  function ignore(event) {
    event.preventDefault();
    event.stopPropagation();
  }

  function onClick(event) {
    if (!event.detail || !event.target.closest("button:not([data-repeats], [role=tab])")) return;
    const near = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < NEAR_PIXELS;
    // Not every browser counts taps in `detail`.
    if ((event.detail > 1 || byTouch) && near && event.timeStamp - last.timeStamp < DOUBLE_MS) ignore(event);
    else last = event;
  }

  function onKey(event) {
    const writesLines = event.target.matches("textarea") && !(event.ctrlKey || event.metaKey);
    if (event.repeat && event.key === "Enter" && !writesLines) ignore(event);
  }

  addEventListener("pointerdown", ({ pointerType }) => (byTouch = pointerType !== "mouse"), true);
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKey, true);
}

let focused = null;

addEventListener("focusin", ({ target }) => {
  focused = { control: target, region: target.closest("#tabs, #composer, #grade") };
});
addEventListener("pointerdown", () => (focused = null), true);

/** When the focused control is redrawn away, focuses the open tab if it was in one, or else the next action. */
export function keepFocus() {
  if (!focused || focused.control.checkVisibility()) return;
  if (![document.body, focused.control].includes(document.activeElement)) return;
  const inTabs = focused.region?.querySelector("[role=tab][aria-selected=true]");
  const wanted = focused.region?.querySelector("[data-wanted]");
  const places = [inTabs, wanted, document.getElementById("submit")];
  places.find((place) => place?.checkVisibility())?.focus({ preventScroll: true });
}
