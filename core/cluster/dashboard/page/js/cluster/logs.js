// The end of a topology's logs, which follows them unless somebody is reading.

/** @import { Cluster, Log } from "./types.js" */

import { find, setChoices, setText } from "../dom.js";
import { choose, chosen } from "../place.js";
import { Reader } from "../reader.js";
import { get, messageOf } from "../request.js";

const ALL_WORKERS = "All workers";
const TAILS = ["100", "500", "2000"];

/** How near the end, in pixels, counts as being there. */
const NEAR_END = 8;

/** @type {HTMLSelectElement[]} */
const [topologyMenu, workerMenu, tailMenu] = [find("#log-topology"), find("#log-worker"), find("#log-tail")];
const log = find("#log");

/** Which log is on show, or is being read for the first time. */
let question = "";

/** Whether the viewer has scrolled up. It is not read from the layout, which a note or a new size of window also changes. */
let scrolledUp = false;

/** @type {Reader<Log>} */
const reader = new Reader(showLog, (error) => {
  const cause = `The logs cannot be read: ${messageOf(error)}.`;
  // The last lines before a failure are those that are wanted most.
  if (log.firstChild) setText(find("#log-note"), `${cause} These lines were read earlier.`);
  else showNothing(cause);
});

topologyMenu.addEventListener("change", () => choose({ topology: topologyMenu.value, worker: "" }));
workerMenu.addEventListener("change", () => choose({ worker: workerMenu.selectedIndex ? workerMenu.value : "" }));
tailMenu.addEventListener("change", () => choose({ tail: tailMenu.value }));
log.addEventListener("scroll", () => {
  scrolledUp = log.scrollHeight - log.scrollTop - log.clientHeight > NEAR_END;
  showPace();
});
document.addEventListener("selectionchange", showPace);

/** @param {Cluster} cluster */
export function showLogs({ time, topologies }) {
  // The choice goes into the URL, so that a new topology does not take the place of the one on show.
  if (!chosen("topology") && topologies.length > 0) {
    const first = topologies.find((t) => t.managed) ?? topologies[0];
    history.replaceState(null, "", `${location.hash}&${new URLSearchParams({ topology: first.name })}`);
  }
  const [name, worker] = [chosen("topology"), chosen("worker")];
  find("#logs header").hidden = !name;
  if (!name) {
    leaveLogs();
    showNothing("No topologies, and so no logs.");
    return;
  }
  const tail = TAILS.find((lines) => lines === chosen("tail")) ?? TAILS[0];
  const slots = topologies.find((t) => t.name === name)?.workers.map((w) => w.slot) ?? [];
  // What was chosen stays a choice after it has gone, as a worker that has crashed has.
  setChoices(topologyMenu, [...new Set([...topologies.map((t) => t.name), name])], name);
  setChoices(workerMenu, [...new Set([ALL_WORKERS, ...slots.sort(), worker || ALL_WORKERS])], worker || ALL_WORKERS);
  setChoices(tailMenu, TAILS, tail);

  const asked = JSON.stringify([name, worker, tail]);
  if (asked !== question) showNothing("Reading…");
  question = asked;
  if (held()) return;
  void reader.read(question, time, async () => JSON.parse(await get(`logs/${encodeURIComponent(name)}`, { worker, tail })));
}

export function leaveLogs() {
  question = "";
  reader.forget();
}

/** New text would move the lines that somebody has scrolled up to, and undo a selection. */
function held() {
  const selection = getSelection();
  const selected = selection && !selection.isCollapsed && log.contains(selection.anchorNode);
  return selected || scrolledUp;
}

function showPace() {
  setText(find("#log-pace"), log.firstChild ? (held() ? "paused" : "following") : "");
}

/** @param {Log} answer */
function showLog({ text, cut, error }) {
  if (held()) return;
  setText(log, text);
  setText(find("#log-empty"), text ? "" : "Nothing has been logged.");
  const notes = [cut && "Only the last 1 MiB is shown.", error && `Incomplete: ${error}.`];
  setText(find("#log-note"), notes.filter(Boolean).join(" "));
  showPace();
  // Last, since the notes take their room from the log.
  log.scrollTop = log.scrollHeight;
}

/** @param {string} reason */
function showNothing(reason) {
  for (const part of [log, find("#log-note"), find("#log-pace")]) part.replaceChildren();
  scrolledUp = false;
  setText(find("#log-empty"), reason);
}
