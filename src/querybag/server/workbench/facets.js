// The facets of the left column's results. Choosing a value filters both columns.

import { $, count, fill, h } from "./dom.js";

const SHOWN = 8;
const opened = new Set();

function label(kind, value) {
  if (kind === "category") return value.split(" > ").at(-1);
  if (kind !== "number" || !value.includes("..")) return value;
  const [low, high] = value.split("..");
  return !low ? `under ${high}` : !high ? `${low} and over` : `${low} to under ${high}`;
}

// A category shows the way down to the chosen one, and the level below it.
function choices(kind, counts, chosen) {
  const values = Object.keys(counts);
  if (kind === "number") values.sort((a, b) => (parseFloat(a) || 0) - (parseFloat(b) || 0));
  else values.sort((a, b) => counts[b] - counts[a]);
  if (kind !== "category") return chosen === undefined ? values : [chosen];
  const steps = chosen?.split(" > ") ?? [];
  const below = values.filter((value) => value.split(" > ").slice(0, -1).join(" > ") === (chosen ?? ""));
  return [...steps.map((_, depth) => steps.slice(0, depth + 1).join(" > ")), ...below];
}

export function showFacets(facets, page) {
  const groups = Object.entries(facets).map(([field, counts]) => {
    const kind = page.health.fields[field];
    const chosen = page.filter.get(field);
    const values = choices(kind, counts, chosen);
    const button = (value) => {
      const isAbove = chosen?.startsWith(`${value} > `);
      const isChosen = value === chosen || isAbove;
      const element = h("button.choice", {
        type: "button", "aria-pressed": String(Boolean(isChosen)), "data-key": `${field}:${value}`,
        onclick: () => page.choose(field, value === chosen ? undefined : value),
      }, h("span", { dir: "auto" }, label(kind, value)), !isAbove && h("span.figure", {}, count(counts[value] ?? 0)));
      if (kind === "category") element.style.setProperty("--depth", value.split(" > ").length - 1);
      return element;
    };
    const more = () => {
      opened.add(field);
      showFacets(facets, page);
    };
    const shown = opened.has(field) ? values : values.slice(0, SHOWN);
    return values.length > 0 && h("section", { "aria-label": field }, h("h3", {}, field), shown.map(button),
      shown.length < values.length &&
        h("button.link", { type: "button", "data-key": `${field}:${values[SHOWN]}`, onclick: more }, "Show more"));
  });
  fill($("#facets"), groups);
}
