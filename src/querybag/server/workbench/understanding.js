// The panel that says what the query means.

import { $, bar, count, fill, h, plain } from "./dom.js";
import { picture } from "./hits.js";

const BAG_DOCUMENTS = 8;

const part = (title, ...content) => h("section", { "aria-label": title }, h("h3", {}, title), ...content);
const none = (text) => h("p.faint", {}, text);
const meter = (name, share, figure = `${Math.round(share * 100)}%`) =>
  h("div.meter", {}, name, bar(share), h("span.figure", {}, figure));
const named = (text) => h("span", { dir: "auto", title: text }, text);

function bagPart(bag, page) {
  if (!bag) return none("None to show. Where a query has no clicks or grades, its bag is predicted.");
  return [
    none(`${count(bag.size)} documents, by share`),
    bag.documents.slice(0, BAG_DOCUMENTS).map(({ id, fields, share }) =>
      meter(h("span.member", {}, picture(id, fields, page), named(plain(fields.title) || id)), share)),
  ];
}

export function showUnderstanding(meaning, bag, page) {
  $("#missing").hidden = !meaning;
  $("#lost").replaceChildren();
  if (!meaning) return fill($("#understanding"), none("Type a query to see what it means."));
  const { categories, corrected, entities, equivalents, specificity } = meaning;
  const breadth = specificity < 0.6 ? "broad" : specificity < 0.8 ? "focused" : "specific";
  fill($("#understanding"),
    part("Correction", corrected === meaning.query ? none("As typed") : h("p.corrected", { dir: "auto" }, corrected)),
    part("Specificity", meter(named(breadth), specificity, specificity.toFixed(2))),
    part("Categories", categories.length
      ? categories.slice(0, 5).map(({ value, probability }) =>
        meter(h("span", { dir: "auto", title: value }, value.split(" > ").at(-1)), probability))
      : none("None predicted")),
    part("Entities", entities.length
      ? h("div.chips", {}, entities.map(({ type, value }) =>
        h("span.chip", {}, h("span.faint", {}, type.replaceAll("_", " ")), named(value))))
      : none("None found")),
    part("Equivalents", equivalents.length
      ? h("div.chips", {}, equivalents.map(({ query, similarity }) =>
        h("button.chip", { type: "button", onclick: () => page.ask(query) },
          named(query), h("span.faint", {}, similarity.toFixed(2)))))
      : none("None known")),
    part("Bag", bagPart(bag, page)));
}
