// The page's state, and the searches that follow from it.

import { $, count, fill, h, toast } from "./dom.js";
import { showFacets } from "./facets.js";
import { GRADES, explanation, showColumn } from "./hits.js";
import { listen } from "./keys.js";
import { get, post, token } from "./service.js";
import { showUnderstanding } from "./understanding.js";

const SOURCE = "workbench";
const PAGE = 10;
const PAUSE = 60; // milliseconds after a key
const columns = [...document.querySelectorAll(".column")];
const address = new URLSearchParams(location.hash.slice(1));

let size = PAGE;
let running = new AbortController();
let shown = { query: "", results: [], top: null }; // grades are for this query, whatever has been typed since
let typing;

const page = {
  health: null,
  filter: new Map(),
  grades: new Map(),
  most: 200,

  ask(query) {
    $("#query").value = query;
    $("#query").focus();
    search();
  },

  choose(field, value) {
    if (value === undefined) page.filter.delete(field);
    else page.filter.set(field, value);
    search();
  },

  // The highest key is the highest grade that the index has, so these never outweigh or dilute the others.
  async grade(id, step) {
    const { query, top } = shown;
    if (!query) return toast("Type a query to grade its hits.");
    if (top === null) return $("#token").showModal();
    try {
      await post("judgments", [{ query, id, grade: (step * top) / (GRADES.length - 1), source: SOURCE }]);
      if (shown.query === query) page.grades.set(id, step);
      showColumns();
      toast(`${GRADES[step]}: saved for the next training.`);
    } catch (error) {
      toast(error.message);
    }
  },
};

function requestOf(column, query) {
  const [mode, model] = $("select", column).value.split(":");
  const options = { filter: Object.fromEntries(page.filter), sort: $("#sort").value || null };
  return { query, mode, model: model ? Number(model) : null, k: size, ...options };
}

function showColumns() {
  columns.forEach((column, side) => showColumn(column, shown.results[side], shown.results[1 - side].hits, page));
}

async function gradesOf(query, signal) {
  if (!query || !token.get()) return null;
  return get("judgments", { query, source: SOURCE }, signal).catch((error) => {
    if (![401, 403].includes(error.status)) throw error;
    token.set("");
    toast(error.status === 401 ? "That token is wrong." : error.message);
    return null;
  });
}

async function search(count = PAGE) {
  running.abort();
  const { signal } = (running = new AbortController());
  const typed = $("#query").value;
  const query = typed.trim();
  const facets = Object.keys(page.health.fields).filter((name) => !["id", "title", "sku", "group"].includes(name));
  const shape = { highlight: true, explain: !page.health.modes.includes("engine"), facet_size: 200 };
  const leftWith = (facets) => post("search", { ...requestOf(columns[0], query), ...shape, facets }, signal);
  size = count;
  const [left, right] = columns.map((column) => $("select", column).value);
  history.replaceState(null, "", `#${new URLSearchParams({ q: query, left, right })}`);
  try {
    const [first, second, meaning, typedBag, graded, suggestions] = await Promise.all([
      // An engine's mapping may not allow them all.
      leftWith(facets.slice(0, 30)).catch((error) => (error.status === 422 ? leftWith([]) : Promise.reject(error))),
      post("search", { ...requestOf(columns[1], query), ...shape }, signal),
      query && post("understand", { query }, signal),
      query && get("bag", { query }, signal),
      gradesOf(query, signal),
      get("suggest", { query: typed, k: 7 }, signal),
    ]);
    const isCorrected = meaning && meaning.corrected !== query;
    const bag = typedBag || (isCorrected && (await get("bag", { query: meaning.corrected }, signal)));
    if (signal.aborted) return;
    const top = graded && (graded.top || GRADES.length - 1);
    shown = { query, results: [first, second], top };
    const steps = Object.entries(graded?.grades ?? {}).map(([id, g]) => [id, Math.round((g * (GRADES.length - 1)) / top)]);
    page.grades = new Map(steps);
    showColumns();
    showFacets(first.facets, page);
    showUnderstanding(meaning, bag, page);
    fill($("#suggestions"), suggestions.filter((text) => text !== query).map((text) =>
      h("button.chip", { type: "button", dir: "auto", onclick: () => page.ask(text) }, text)));
    $("#unlock").textContent = token.get() ? "Grading on" : "Enter token";
    $("#error").hidden = true;
    document.body.dataset.query = query;
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
}

function showError(error) {
  Object.assign($("#error"), { hidden: false, textContent: error.message });
}

function setUp() {
  const { documents, fields, model, models, modes } = page.health;
  const older = Object.keys(models).filter((version) => Number(version) !== model);
  const systems = [...modes.map((mode) => [mode, mode]), ...older.map((v) => [`best:${v}`, `best, model ${v}`])];
  $("#about").textContent = `${count(documents)} documents · model ${model}`;
  columns.forEach((column, side) => {
    const wanted = address.get(["left", "right"][side]);
    const chosen = systems.some(([value]) => value === wanted) ? wanted : ["best", modes.includes("engine") ? "engine" : "keyword"][side];
    fill(column,
      h("div.head", {},
        h("select", { "aria-label": "Mode", onchange: () => search() },
          systems.map(([value, name]) => h("option", { value, selected: value === chosen }, name))),
        h("span.total", { "aria-live": "polite" })),
      h("p.actions", { dir: "auto" }),
      h("ol"),
      h("p.empty", { hidden: true }, "Nothing matches, and nothing is near."),
      h("button.more", { type: "button", hidden: true, onclick: () => search(Math.min(2 * size, page.most)) }, "Show more"));
  });
  const numbers = Object.keys(fields).filter((name) => fields[name] === "number");
  const sorts = numbers.flatMap((name) => [[name, `${name}, lowest first`], [`-${name}`, `${name}, highest first`]]);
  fill($("#sort"), [["", "relevance"], ...sorts, ["title", "title"]].map(([value, name]) => h("option", { value }, name)));

  $("#query").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(search, PAUSE);
  });
  $("#sort").addEventListener("change", () => search());
  $("#remote").addEventListener("change", () => search(size));
  $("#unlock").addEventListener("click", () => $("#token").showModal());
  $("#token form").addEventListener("submit", () => {
    token.set($("#token input").value.trim());
    $("#token input").value = "";
    search(size);
  });
  $("#missing").addEventListener("submit", (event) => {
    event.preventDefault();
    const asked = post("explain", { ...requestOf(columns[0], shown.query), id: $("#missing-id").value.trim() });
    asked.then((found) => fill($("#lost"), explanation(found)), showError);
  });
  listen(page);
}

if (address.has("token")) token.set(address.get("token"));
if (matchMedia("(max-width: 70rem)").matches) $("#refine").open = false;
$("#query").value ||= address.get("q") ?? "";
try {
  page.health = await get("health");
  setUp();
  await search();
} catch (error) {
  showError(error);
}
