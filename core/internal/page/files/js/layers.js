// Arranges a topology in layers, each component after its sources.

/** @import { Component } from "./types.js" */

/**
 * A Stop is a component's place in a layer, or a lane that carries a component's
 * tuples past that layer. All of a source's long edges share its lanes.
 * @typedef {object} Stop
 * @property {Component} component
 * @property {boolean} lane
 * @property {Stop[]} from in the layer before
 * @property {number} across where its centre is in its layer
 */

/**
 * @param {Component[]} components each after its sources
 * @param {(stop: Stop) => number} breadth the room that a stop needs in its layer
 * @returns {Stop[][]}
 */
export function arrange(components, breadth) {
  /** @type {Stop[][]} */
  const layers = [];
  /** @type {Map<string, {depth: number, stops: Stop[]}>} A component's stop, then its lanes. */
  const trails = new Map();
  /** @type {(depth: number, component: Component, lane: boolean, from: Stop[]) => Stop} */
  const add = (depth, component, lane, from) => {
    const stop = { component, lane, from, across: 0 };
    (layers[depth] ??= []).push(stop);
    return stop;
  };
  for (const component of components) {
    const sources = [...new Set(component.inputs.flatMap((input) => trails.get(input.source) ?? []))];
    const depth = Math.max(0, ...sources.map((source) => source.depth + 1));
    const from = sources.map(({ depth: first, stops }) => {
      while (first + stops.length < depth) stops.push(add(first + stops.length, stops[0].component, true, stops.slice(-1)));
      return stops[depth - first - 1];
    });
    trails.set(component.id, { depth, stops: [add(depth, component, false, from)] });
  }
  // Lanes count in full, since they may all lie on one side.
  const reach = Math.max(...layers.map((layer) => layer.reduce((sum, stop) => sum + breadth(stop) / (stop.lane ? 1 : 2), 0)));
  for (const layer of layers) spread(layer, breadth, reach);
  return layers;
}

/**
 * Puts each stop as nearly in line with its inputs as its neighbours allow, which keeps crossings few.
 * @param {Stop[]} layer
 * @param {(stop: Stop) => number} breadth
 * @param {number} reach how far from the middle a stop may extend
 */
function spread(layer, breadth, reach) {
  /** @param {number[]} values */
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
  /** @param {Stop} stop */
  const pull = ({ from }) => mean(from.map((source) => source.across));
  layer.sort((a, b) => pull(a) - pull(b) || Number(b.lane) - Number(a.lane));
  let edge = -Infinity;
  for (const stop of layer) {
    stop.across = Math.max(pull(stop), edge + breadth(stop) / 2);
    edge = stop.across + breadth(stop) / 2;
  }
  // Lanes do not count, so that a chain of components stays on one line.
  const drift = mean(layer.filter((stop) => !stop.lane).map((stop) => stop.across - pull(stop)));
  let [low, rest] = [-reach, layer.reduce((sum, stop) => sum + breadth(stop), 0)];
  for (const stop of layer) {
    const start = Math.min(Math.max(stop.across - drift - breadth(stop) / 2, low), reach - rest);
    stop.across = start + breadth(stop) / 2;
    [low, rest] = [start + breadth(stop), rest - breadth(stop)];
  }
}
