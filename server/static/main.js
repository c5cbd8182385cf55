// Puts the page together, and starts its first episode.
//
// The page is plain ES modules and CSS, with no build step: edit a file and reload.
//
//   api.js, player.js                     The routes, and the episode. Nothing else changes its state.
//   top-bar.js, notices.js                Picking an episode, and showing progress and errors.
//   board.js, plain.js, verdict.js        The figures and tabs, the default view, and the final card.
//   composer.js, draft.js, basket.js      The editors of the next action.
//   quotes.js, remarks.js                 That action's cost, and the server's messages about its fields.
//   console*.js                           The console.
//   history, store*, multichannel, audit* One board for each environment.
//
// The other modules are shared parts. Build elements with `h` from dom.js, which sets strings as text.

import * as api from "./api.js";
import { Board } from "./board.js";
import { Composer } from "./composer.js";
import { consolePanel } from "./console.js";
import { countPressesOnce } from "./interaction.js";
import { Notices, report, reporting, showWaiting } from "./notices.js";
import { Player } from "./player.js";
import { TopBar } from "./top-bar.js";
import { Verdict } from "./verdict.js";

function open(tasks) {
  const player = new Player(tasks);
  const composer = new Composer(player);
  const board = new Board(player, composer);
  const bar = new TopBar(player, composer);
  const notices = new Notices(player, composer);
  const restart = (name, seedText) => bar.restart(name, seedText);
  const verdict = new Verdict(player, (seed) =>
    reporting(() => restart(player.episode.task.name, String(seed))),
  );
  board.lastPanels.push(consolePanel({ player, composer, board, restart }));

  let frame = 0;
  function draw() {
    frame = 0;
    bar.draw();
    notices.draw();
    verdict.draw(board.view);
    board.draw();
  }
  player.addEventListener("change", () => (frame ||= requestAnimationFrame(draw)));
  player.addEventListener("error", ({ detail }) => report(detail));
  // A tab that was left for long may have lost its episode.
  document.addEventListener("visibilitychange", () => document.hidden || player.catchUp().catch(() => {}));
  countPressesOnce();

  const asked = new URLSearchParams(location.search);
  return player.reset(asked.get("task") ?? tasks[0].name, asked.get("seed") ?? "");
}

showWaiting("Loading the tasks");
await reporting(async () => open(await api.tasks()));
showWaiting("");
