// Arranges a topology in layers, each component after its sources.

/** @import { Component } from "./types.js" */

/**
 * A Stop is a component's place in a layer, or a lane that carries a component's
 * tuples past that layer. All of a source's long edges share its lanes.
 * @typedef {object} Stop
 * @property {Component} component
 * @property {boolean} lane
 * @property {Stop[]} from in the layer before
 * @property {number} across the distance of its centre from the middle of the drawing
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
  for (const layer of layers) spread(layer, breadth);
  return layers;
}

/**
 * Orders a layer by where its stops' inputs come from, which keeps crossings few.
 * @param {Stop[]} layer
 * @param {(stop: Stop) => number} breadth
 */
function spread(layer, breadth) {
  /** @param {Stop} stop */
  const pull = ({ from }) => {
    const direct = from.filter((stop) => !stop.lane);
    const counted = direct.length ? direct : from;
    return counted.reduce((sum, stop) => sum + stop.across, 0) / (counted.length || 1);
  };
  layer.sort((a, b) => pull(a) - pull(b) || Number(b.lane) - Number(a.lane));
  let edge = 0;
  for (const stop of layer) {
    stop.across = edge + breadth(stop) / 2;
    edge += breadth(stop);
  }
  // Lanes do not count, so that a chain of components stays on one line.
  const nodes = layer.filter((stop) => !stop.lane);
  const middle = (nodes[0].across + nodes[nodes.length - 1].across) / 2;
  for (const stop of layer) stop.across -= middle;
}
