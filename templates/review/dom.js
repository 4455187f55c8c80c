// Builds the page. Strings become text nodes and never markup, which the page's policy enforces.

const SVG = "http://www.w3.org/2000/svg";
// Control characters, and the marks that reorder text on the screen.
const UNSAFE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export const byId = (id) => document.getElementById(id);

const visible = (text) =>
  text.replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Children may be nested in lists. Those that are false or missing are left out. */
export function fill(node, ...children) {
  const kept = children.flat(Infinity).filter((child) => child !== false && child != null);
  node.replaceChildren(...kept.map((item) => (item instanceof Node ? item : visible(`${item}`))));
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export const el = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);
export const drawn = (tag, attributes = {}, ...children) =>
  build(document.createElementNS(SVG, tag), attributes, children);

/** A user's text, whose direction of writing does not reach what is around it. */
export const own = (text) => el("bdi", {}, text);
export const soft = (...children) => el("p", { class: "soft" }, children);
export const keycap = (key) => el("kbd", { "aria-hidden": "true" }, key.toUpperCase());

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const signed = (number, text) => (number < 0 ? "−" : "+") + text;

/** Only what is exactly none or all reads so. */
export function percent(share) {
  const whole = Math.round(100 * share);
  if (whole === 100 && share < 1) return ">99%";
  return whole === 0 && share > 0 ? "<1%" : `${whole}%`;
}

export function bar(share, kind = "") {
  const inner = el("span");
  inner.style.width = `${100 * share}%`;
  return el("span", { class: `meter ${kind}`, "aria-hidden": "true" }, inner);
}

/** Shows a problem where the reviewer is looking. Without words, it takes the last one away. */
export function complain(...words) {
  for (const box of document.querySelectorAll(".problem")) fill(box);
  const box = document.querySelector("dialog[open] .problem") ?? byId("problem");
  if (words.length) fill(box, el("p", {}, words));
}

export function complainUnsaved(error) {
  const outcome = error.refused ? "Not saved. " : "Not confirmed, so it may not be saved. ";
  complain(el("strong", {}, outcome), error.message);
}
