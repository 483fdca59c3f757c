// The topology as a graph, with the slowest stage marked.

/** @import { Pulse } from "./pulse.js" */
/** @import { Component, Topology } from "./types.js" */

import { fill, find, make, rem, setText, setTone } from "./dom.js";
import { draw } from "./drawing.js";
import { NO_TASKS, compact, percent, plural } from "./format.js";
import { SATURATED } from "./pulse.js";

/** What the drawing was made for. It is made again only when this changes. */
let drawn = "";

/**
 * @param {Topology} topology
 * @param {Pulse} pulse
 */
export function showGraph(topology, pulse) {
  const create = () =>
    make(
      "div",
      "node",
      make("strong"),
      make("span", "note tasks"),
      make("span", "note load"),
      make("span", "meter"),
      make("span", "mark"),
    );
  fill(find("#nodes"), topology.components, create, (node, component, i) => showNode(node, component, i, pulse));
  const none = topology.components.length === 0;
  setText(find("#graph-note"), none ? "" : `capacity: how much of ${pulse.period} each stage spent working`);
  setText(find("#topology .empty"), none ? NO_TASKS : "");
  find("#graph").hidden = none;
  if (none) return;

  const room = find("#graph").clientWidth / rem();
  const wanted = JSON.stringify([room, rem(), topology.components.map((c) => [c.id, c.inputs])]);
  if (wanted !== drawn) place(topology, room);
  drawn = wanted;
}

/**
 * @param {HTMLElement} node
 * @param {Component} component
 * @param {number} index
 * @param {Pulse} pulse
 */
function showNode(node, component, index, pulse) {
  const spout = component.kind === "spout";
  const capacity = pulse.capacity(index);
  const failing = !pulse.ended && (pulse.rate(index, (c) => c.errors) ?? 0) > 0;
  const marks = [component.id === pulse.slowest && "slowest", failing && "errors"];
  const emits = pulse.rate(index, (c) => c.emitted);
  node.classList.toggle("spout", spout);
  node.style.setProperty("--share", String(capacity ?? 0));
  node.title = [component.id, ...component.inputs.map((i) => `from ${i.source}/${i.stream} by ${i.grouping}`)].join("\n");
  setTone(node, failing ? "bad" : (capacity ?? 0) >= SATURATED ? "warn" : undefined);
  setText(find("strong", node), component.id.replace(":", ":\u200b")); // where a narrow node breaks the line
  setText(find(".tasks", node), spout ? "spout" : plural(component.executors.flatMap((e) => e.tasks).length, "task"));
  setText(find(".load", node), spout && emits !== null ? `${compact(emits)}/s` : percent(capacity));
  setText(find(".mark", node), marks.filter(Boolean).join(" · "));
}

/**
 * @param {Topology} topology
 * @param {number} room
 */
function place({ components, extended }, room) {
  // A trident job's one spout gives orders to most bolts. Only those to the readers are drawn, so the rest is the rows' way.
  const shown = components.map((c) => {
    const rows = c.inputs.filter((input) => input.source !== components[0].id);
    return extended && rows.length > 0 ? { ...c, inputs: rows } : c;
  });
  const { width, height, narrow, nodes, edges } = draw(shown, room);
  setBox(find("#drawing"), { width, height });
  find("#drawing").classList.toggle("narrow", narrow);
  shown.forEach((component, i) => setBox(find(`#nodes > :nth-child(${i + 1})`), nodes.get(component) ?? {}));
  const paths = edges.map(({ source, path }) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
    element.setAttribute("d", path);
    element.classList.toggle("control", extended && source.kind === "spout");
    return element;
  });
  const svg = find("#drawing svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(...paths);
  find("#graph").scrollLeft = ((width - room) / 2) * rem();
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, number>} box
 */
function setBox(element, box) {
  for (const [side, size] of Object.entries(box)) element.style.setProperty(side, `${size}rem`);
}
