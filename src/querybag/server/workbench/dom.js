// Every page part is built from nodes and text. Nothing is ever parsed as HTML.

export const $ = (selector, root = document) => root.querySelector(selector);

export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

// Replaces an element's children, and keeps the focus on the one with the same data-key.
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  element.replaceChildren(...children.flat(2).filter(Boolean));
  if (key !== undefined) [...element.querySelectorAll("[data-key]")].find((e) => e.dataset.key === key)?.focus();
}

export function bar(share, tone = "") {
  const filled = h("span", { class: tone });
  filled.style.width = `${Math.max(0, Math.min(1, share)) * 100}%`;
  return h("span.bar", { "aria-hidden": "true" }, filled);
}

// The service counts code points, where JavaScript's strings count UTF-16 units.
export function marked(text, spans = []) {
  const letters = [...text];
  let done = 0;
  const parts = spans.flatMap(([start, end]) => {
    const before = letters.slice(done, start).join("");
    done = end;
    return [before, h("mark", {}, letters.slice(start, end).join(""))];
  });
  return [...parts, letters.slice(done).join("")];
}

export const count = (number) => number.toLocaleString("en");
export const plain = (value) => [value ?? []].flat().join(", ");

let fading;
export function toast(message) {
  $("#toast").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").textContent = ""), 3000);
}
