// Light or dark: the system's, unless the viewer has chosen the other.

import { find } from "./dom.js";
import { choose, chosen } from "./place.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (prefersDark.matches ? "dark" : "light");

export function showTheme() {
  document.documentElement.dataset.theme = chosen("theme") || system();
}

/** @param {() => void} changed */
export function watchTheme(changed) {
  prefersDark.addEventListener("change", changed);
  find("#theme").addEventListener("click", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    choose({ theme: other === system() ? "" : other });
  });
}
