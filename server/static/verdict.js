// The final card: the result, what explains it, and how the built-in policies do on the same seed.

import { button, byId, fill, h, pairs } from "./dom.js";
import { words } from "./format.js";

const NAMES = { noop: "Doing nothing", heuristic: "The heuristic" };
const nameOf = ({ policy }) => (policy === "noop" ? "pass" : policy);

export class Verdict {
  #player;
  #episode = null;
  #baselines = h("div.baselines");
  #drawn;

  /** `again(seed)` starts the same task. */
  constructor(player, again) {
    this.#player = player;
    this.again = again;
  }

  draw(view) {
    const { episode } = this.#player;
    const card = byId("grade");
    card.hidden = !episode?.grade;
    if (card.hidden) return;
    if (episode.baselines !== this.#drawn || episode !== this.#episode)
      fill(this.#baselines, comparison(episode, view));
    this.#drawn = episode.baselines;
    if (episode === this.#episode) return;
    this.#episode = episode;
    const { title, figures, sameOnEverySeed } = view.verdict(episode.grade);
    fill(
      card,
      h(
        "div.stack",
        h("h2", { role: "status" }, title),
        h("dl", pairs(figures)),
        episode.commentary.verdict.map((sentence) => h("p", sentence)),
        h(
          "div.buttons",
          button("Play again", () => this.again(episode.seed)),
          !sameOnEverySeed && button("Next seed", () => this.again(episode.seed + 1n), { class: "primary" }),
        ),
      ),
      this.#baselines,
    );
    if (!document.activeElement.closest(".console")) card.scrollIntoView({ block: "nearest" });
  }
}

function comparison({ grade, commentary: { figure }, baselines: results, byHand, step }, { money, compared }) {
  const { rivals: baselines = [{ policy: "noop" }], finished = false } = results ?? {};
  const graded = baselines.filter((baseline) => baseline.grade?.[figure] != null);
  const best = graded.reduce((top, each) => (each.grade[figure] > top.grade[figure] ? each : top), graded[0]);
  const own = { name: byHand === step ? "You" : "This episode", grade };
  const rows = [
    own,
    ...baselines
      .filter(({ policy }) => Object.hasOwn(NAMES, policy))
      .map((each) => ({ ...each, name: NAMES[each.policy] })),
    ...(best
      ? [
          {
            ...best,
            name: `Best ${finished ? "built-in" : "so far"}: ${nameOf(best)}`,
          },
        ]
      : []),
  ];
  const line = (row) =>
    h(
      "tr",
      { class: row === own && "own" },
      h("th", { scope: "row" }, row.name),
      h("td.num", row.grade ? money(row.grade[figure]) : row.left_out ? "–" : "…"),
      compared.map(([, shown]) => h("td.num", row.grade && shown(row.grade))),
    );
  const unplayed = baselines.filter((baseline) => !baseline.grade);
  const playing = unplayed.find((baseline) => !baseline.left_out);
  const headings = [words(figure), ...compared.map(([label]) => label)];
  return [
    h(
      "table",
      { "aria-label": "On the same seed", "aria-busy": String(!finished) },
      h(
        "thead",
        h(
          "tr",
          h("th", "On the same seed"),
          headings.map((label) => h("th.num", label)),
        ),
      ),
      h("tbody", rows.map(line)),
    ),
    finished && best && h("p", standing(grade[figure], baselines, best, figure, money)),
    playing && h("small", `Still playing: ${nameOf(playing)}. Its first use on a machine compiles it.`),
    unplayed
      .filter((each) => each.left_out)
      .map((each) => h("small", `Left out: ${nameOf(each)}, as ${each.left_out}.`)),
    best?.policy === "planner" && h("small", "The planner looks ahead with facts that a player is not told."),
  ];
}

/** Against the first of them that was not beaten, which is the one to aim for next. */
function standing(result, baselines, best, figure, money) {
  const marks = [...baselines.filter(({ policy, grade }) => grade && Object.hasOwn(NAMES, policy)), best];
  const lead = ({ grade }) => (money(result) === money(grade[figure]) ? 0 : result - grade[figure]);
  const named = ({ policy }) => (Object.hasOwn(NAMES, policy) ? NAMES[policy].toLowerCase() : policy);
  const level = marks.findLast((mark) => lead(mark) === 0);
  const ahead = marks.find((mark) => lead(mark) < 0);
  const beaten = marks.findLast((mark) => lead(mark) > 0);
  const field = `built-in policy${baselines.some((baseline) => baseline.left_out) ? " that finished" : ""}`;
  if (!ahead) return level ? `As good as the best ${field}.` : `Better than every ${field}.`;
  const gap = `${money(-lead(ahead))} behind ${named(ahead)}.`;
  if (level) return `Level with ${named(level)}, and ${gap}`;
  return beaten ? `Ahead of ${named(beaten)}, and ${gap}` : gap;
}
