// Asks for the cluster's state every two seconds, and shows it in the chosen view.

/** @import { Cluster } from "./types.js" */

import { showDisconnected, showView } from "../masthead.js";
import { figures, keepPolling, messageOf } from "../request.js";
import { showTheme, watchTheme } from "../theme.js";
import { showDaemons, showTopologies, showWorkers } from "./lists.js";
import { leaveLogs, showLogs } from "./logs.js";
import { showHealth, showTotals } from "./summary.js";

const POLL_MS = 2000;
const VIEWS = ["summary", "workers", "logs"];

/** @type {Cluster | null} */
let cluster = null;
let lastHeard = 0;

function render() {
  showTheme();
  if (!cluster) return;
  const view = showView(VIEWS);
  if (view === "summary") {
    showTotals(cluster);
    showTopologies(cluster);
    showDaemons(cluster);
  }
  if (view === "workers") showWorkers(cluster);
  if (view === "logs") showLogs(cluster);
  else leaveLogs();
}

async function poll() {
  try {
    cluster = /** @type {Cluster} */ (await figures("cluster"));
  } catch (error) {
    showDisconnected(messageOf(error), lastHeard);
    return;
  }
  lastHeard = Date.now();
  showHealth(cluster);
  render();
}

addEventListener("hashchange", render);
watchTheme(render);
render();
keepPolling(poll, POLL_MS);
