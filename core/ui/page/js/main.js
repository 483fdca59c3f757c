// Asks the job for its figures every second, and shows them in the chosen view.

/** @import { Snapshot } from "./types.js" */

import { getSnapshot, messageOf } from "./api.js";
import { showComponents } from "./components.js";
import { find } from "./dom.js";
import { showGraph } from "./graph.js";
import { showHistory } from "./history.js";
import { showLetters } from "./letters.js";
import { choose, chosen } from "./place.js";
import { Pulse } from "./pulse.js";
import { showDisconnected, showStatus } from "./status.js";
import { leaveTables, showTables } from "./tables.js";
import { showTheme, watchTheme } from "./theme.js";
import { showTiles } from "./tiles.js";
import { showTop } from "./top.js";

const POLL_MS = 1000;
const CORE_VIEWS = ["overview", "components"];
const ALL_VIEWS = [...CORE_VIEWS, "tables", "letters"];

const pulse = new Pulse();
/** @type {Snapshot | null} */
let snapshot = null;
let lastHeard = 0;
let connected = false;

function render() {
  showTheme();
  if (!snapshot) return;
  const { topology, job, tables } = snapshot;
  const view = (job ? ALL_VIEWS : CORE_VIEWS).find((name) => name === chosen("view")) ?? "overview";
  for (const name of ALL_VIEWS) {
    find(`#${name}`).hidden = name !== view;
    find(`[data-view="${name}"]`).setAttribute("aria-current", String(name === view));
  }
  if (view === "overview") {
    showTiles(snapshot, pulse);
    showHistory(snapshot, pulse);
    showGraph(topology, pulse);
  }
  if (view === "components") showComponents(snapshot, pulse);
  if (view !== "tables") leaveTables();
  if (!job || !connected) return;
  if (view === "overview") showTop(job, tables);
  if (view === "tables") showTables(tables);
  if (view === "letters") showLetters(job);
}

async function poll() {
  try {
    snapshot = await getSnapshot();
  } catch (error) {
    connected = false;
    showDisconnected(messageOf(error), lastHeard);
    return;
  }
  [connected, lastHeard] = [true, Date.now()];
  pulse.add(snapshot.topology);
  showStatus(snapshot);
  render();
}

/** Each poll waits for the one before, so a slow job never has a queue of them. */
function keepPolling() {
  void (document.hidden ? Promise.resolve() : poll()).finally(() => setTimeout(keepPolling, POLL_MS));
}

for (const view of ALL_VIEWS) {
  find(`[data-view="${view}"]`).addEventListener("click", () => choose({ view: view === "overview" ? "" : view }));
}
addEventListener("hashchange", render);
addEventListener("resize", render);
watchTheme(render);
render();
keepPolling();
