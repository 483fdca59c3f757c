// A row of figures to read from across the room.

/** @import { Tone } from "./dom.js" */

import { fill, find, make, setText, setTone } from "./dom.js";

/** @typedef {{label: string, value: string, note: string, tone?: Tone}} Tile */

/** @param {Tile[]} tiles */
export function showCards(tiles) {
  const create = () => make("div", "card", make("dt"), make("dd", "value"), make("dd", "note"));
  fill(find("#tiles"), tiles, create, (card, tile) => {
    setTone(card, tile.tone);
    setText(find("dt", card), tile.label);
    setText(find(".value", card), tile.value);
    setText(find(".note", card), tile.note);
  });
}
