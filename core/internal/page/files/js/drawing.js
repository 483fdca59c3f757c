// Gives a topology's nodes and edges their coordinates, in rem.

/** @import { Stop } from "./layers.js" */
/** @import { Component } from "./types.js" */

import { arrange } from "./layers.js";

const [NARROWEST, WIDEST] = [7.2, 12.5];
/** A node that is narrower than this has two lines for its name. */
const ROOMY = 11;
const [NODE_HEIGHT, LINE_HEIGHT] = [4.1, 1.2];
const [LAYER_GAP, WIDEST_LAYER_GAP] = [2.2, 5];
const NODE_GAP = 0.9;
const LANE = 0.8;
const ARROW = 0.32;

/**
 * @typedef {object} Drawing
 * @property {number} width
 * @property {number} height
 * @property {boolean} narrow whether names take two lines
 * @property {Map<Component, {left: number, top: number, width: number, height: number}>} nodes
 * @property {{source: Component, path: string}[]} edges
 */

/**
 * Draws from left to right if that fits the width, and otherwise downwards.
 * @param {Component[]} components
 * @param {number} room
 * @returns {Drawing}
 */
export function draw(components, room) {
  const shape = arrange(components, () => 1);
  const sideways = shape.length * (NARROWEST + LAYER_GAP) - LAYER_GAP <= room;
  const abreast = Math.max(...shape.map((layer) => layer.filter((stop) => !stop.lane).length));
  const fitting = sideways ? (room + LAYER_GAP) / shape.length - LAYER_GAP : room / abreast - NODE_GAP;
  const size = {
    width: Math.max(NARROWEST, Math.min(WIDEST, fitting)),
    height: NODE_HEIGHT + (fitting < ROOMY ? LINE_HEIGHT : 0),
  };
  const [length, breadth] = sideways ? [size.width, size.height] : [size.height, size.width];
  const spare = (room - shape.length * length) / Math.max(1, shape.length - 1);
  const gap = sideways ? Math.min(WIDEST_LAYER_GAP, spare) : LAYER_GAP;

  /** @param {Stop} stop */
  const roomFor = (stop) => (stop.lane ? LANE : breadth + NODE_GAP);
  const layers = arrange(components, roomFor);
  const low = Math.min(...layers.flat().map((stop) => stop.across - roomFor(stop) / 2));
  const high = Math.max(...layers.flat().map((stop) => stop.across + roomFor(stop) / 2));
  /** @type {(along: number, across: number) => number[]} */
  const at = (along, across) => (sideways ? [along, across - low] : [across - low, along]);

  const [width, height] = at(layers.length * (length + gap) - gap, high);
  /** @type {Drawing} */
  const drawing = { width, height, narrow: fitting < ROOMY, nodes: new Map(), edges: [] };
  layers.forEach((layer, depth) => {
    const start = depth * (length + gap);
    for (const { component, lane, from, across } of layer) {
      const [left, top] = at(start, across - breadth / 2);
      if (!lane) drawing.nodes.set(component, { left, top, ...size });
      const end = lane
        ? `L${at(start + length, across)}`
        : `M${at(start - ARROW, across - ARROW)}L${at(start, across)}L${at(start - ARROW, across + ARROW)}`;
      for (const source of from) {
        const [bend, straight] = [start - 0.6 * gap, start - 0.2 * gap];
        const curve = `M${at(start - gap, source.across)}C${at(bend, source.across)} ${at(bend, across)} ${at(straight, across)}`;
        drawing.edges.push({ source: source.component, path: `${curve}L${at(start, across)}${end}` });
      }
    }
  });
  return drawing;
}
