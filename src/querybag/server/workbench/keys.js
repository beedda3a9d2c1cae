// The keyboard: from the search box into the hits, between them, and a grade for each.

import { $ } from "./dom.js";
import { GRADES } from "./hits.js";

const hitsOf = (column) => [...document.querySelectorAll(".column")[column].querySelectorAll(".hit")];

function inHit(event, hit, page) {
  const column = hitsOf(0).includes(hit) ? 0 : 1;
  const place = hitsOf(column).indexOf(hit);
  const across = (to) => (hitsOf(to)[place] ?? hitsOf(to).at(-1))?.focus();
  const down = () => hitsOf(column)[place + 1]?.focus();
  const up = () => (hitsOf(column)[place - 1] ?? $("#query")).focus();
  const grades = GRADES.map((_, step) => [step, () => (down(), page.grade(hit.dataset.key, step))]);
  return {
    ArrowDown: down, j: down, ArrowUp: up, k: up, ArrowLeft: () => across(0), ArrowRight: () => across(1),
    Enter: hit.explain, Escape: () => $("#query").focus(), ...Object.fromEntries(grades),
  }[event.key];
}

export function listen(page) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const hit = event.target.closest(".hit");
    let action = hit && inHit(event, hit, page);
    if (event.target === $("#query") && event.key === "ArrowDown") action = () => $(".hit")?.focus();
    if (event.key === "/" && !event.target.matches("input")) action = () => ($("#query").focus(), $("#query").select());
    if (action) {
      event.preventDefault();
      action();
    }
  });
}
