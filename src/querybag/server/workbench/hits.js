// One column of results.

import { $, bar, count, fill, h, marked, plain } from "./dom.js";

export const GRADES = ["Not relevant", "Partly relevant", "Relevant", "Exactly right"];
const ACTIONS = { relaxed: "dropped", corrected: "searched for" };

// A picture from another host is fetched only on request: that host would learn what is being looked at.
export function picture(id, fields, page) {
  const [image] = [fields.image ?? []].flat();
  if (!image) return null;
  const isRemote = /^https?:/i.test(image);
  if (isRemote) $("#remote").hidden = false;
  const local = page.health.pictures && `picture?${new URLSearchParams({ id })}`;
  const src = image.startsWith("data:image/") ? image : isRemote ? $("#remote input").checked && image : local;
  return h("span.picture", {}, src && h("img", { src, alt: "", onerror: (event) => event.target.remove() }));
}

export function explanation({ detail, lanes, moves, rank }) {
  const moved = Object.entries(moves).filter(([name, amount]) => name !== "typical" && Math.abs(amount) >= 0.005);
  const largest = Math.max(...moved.map(([, amount]) => Math.abs(amount)));
  return h("div.explanation", {},
    h("p", {}, detail, rank && ` Rank ${count(rank)}.`),
    lanes.length > 0 && h("p.faint", {}, `Found by: ${lanes.join(", ")}`),
    moved.map(([name, amount]) => h("div.meter", {},
      h("span", {}, name),
      bar(Math.abs(amount) / largest, amount < 0 ? "down" : "up"),
      h("span.figure", {}, `${amount < 0 ? "−" : "+"}${Math.abs(amount).toFixed(2)}`))));
}

function hitItem(hit, place, others, page) {
  const { fields, id } = hit;
  const facts = [fields.brand, fields.category, fields.price, hit.variants > 1 ? `${hit.variants} variants` : null];
  const grade = page.grades.get(id);
  const elsewhere = others.findIndex((other) => other.id === id);
  const item = h("li.hit", { tabindex: place ? -1 : 0, "data-key": id, "data-grade": grade },
    h("span.rank", { title: elsewhere < 0 ? "Not on the other side" : `Number ${elsewhere + 1} on the other side` },
      place + 1, elsewhere < 0 && h("i.only")),
    picture(id, fields, page),
    h("div.text", {},
      h("p.title", { dir: "auto" }, marked(plain(fields.title) || id, hit.highlights.title)),
      h("p.facts", { dir: "auto" }, hit.related && h("span.tag", {}, "related"),
        [...facts.map(plain).filter(Boolean), id].join(" · "))),
    h("div.grades", { role: "group", "aria-label": "Grade" }, GRADES.map((name, step) =>
      h("button", {
        type: "button", tabindex: -1, title: name, "aria-label": name, "aria-pressed": String(step === grade),
        onclick: () => page.grade(id, step),
      }, String(step)))));
  item.explain = () => {
    const shown = $(".explanation", item);
    if (shown) shown.remove();
    else if (hit.explanation) item.append(explanation(hit.explanation));
  };
  item.addEventListener("click", (event) => event.target.closest("button") || item.explain());
  return item;
}

export function showColumn(section, results, others, page) {
  $(".total", section).textContent = `${count(results.total)} found`;
  const actions = results.actions.map(({ kind, detail }) => `${ACTIONS[kind] ?? kind} ${detail}`);
  if (results.redirect) actions.unshift(`redirects to ${results.redirect}`);
  Object.assign($(".actions", section), { textContent: actions.join(" · "), title: actions.join("\n") });
  fill($("ol", section), results.hits.map((hit, place) => hitItem(hit, place, others, page)));
  $(".empty", section).hidden = results.hits.length > 0;
  $(".more", section).hidden = results.hits.length >= Math.min(results.total, page.most);
}
