// Asks the job for its figures every second, and shows them in the chosen view.

/** @import { Snapshot } from "./types.js" */

import { getSnapshot } from "./api.js";
import { showComponents } from "./components.js";
import { showGraph } from "./graph.js";
import { showHistory } from "./history.js";
import { showLetters, suspendLetters } from "./letters.js";
import { showDisconnected, showView } from "./masthead.js";
import { Pulse } from "./pulse.js";
import { keepPolling, messageOf } from "./request.js";
import { showLinks, showStatus } from "./status.js";
import { leaveTables, showTables, suspendTables } from "./tables.js";
import { showTheme, watchTheme } from "./theme.js";
import { showTiles } from "./tiles.js";
import { showTop, suspendTop } from "./top.js";

const POLL_MS = 1000;
const CORE_VIEWS = ["overview", "components"];
const ALL_VIEWS = [...CORE_VIEWS, "tables", "letters"];
const UNREADABLE = "The job's state can be read only while its workers run.";

const pulse = new Pulse();
/** @type {Snapshot | null} */
let snapshot = null;
let lastHeard = 0;
let connected = false;

function render() {
  showTheme();
  showLinks();
  if (!snapshot) return;
  const { topology, job, tables } = snapshot;
  const view = showView(job ? ALL_VIEWS : CORE_VIEWS);
  if (view === "overview") {
    showTiles(snapshot, pulse);
    showHistory(snapshot, pulse);
    showGraph(topology, pulse);
  }
  if (view === "components") showComponents(snapshot, pulse);
  if (view !== "tables") leaveTables();
  if (!job || !connected) return;
  if (!tables) {
    for (const suspend of [suspendTop, suspendTables, suspendLetters]) suspend(UNREADABLE);
    return;
  }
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

addEventListener("hashchange", render);
addEventListener("resize", render);
watchTheme(render);
render();
keepPolling(poll, POLL_MS);
