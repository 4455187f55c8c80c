// Asks for the true outcome: one of the classes, another one, a number, or none.

import { review } from "./api.js";
import { el, fill, own } from "./dom.js";

const MAX_LISTED = 50;

/** `chosen` gets the outcome, or null if it is not known. */
export function outcomeForm(id, prediction, chosen, cancelled) {
  const { classes, task, most_letters } = review.overview, isNumber = task === "regression";
  const list = el("ul", { id: `${id}-list`, role: "listbox", "aria-label": "True outcomes" });
  const input = el("input", {
    id, autocomplete: "off", maxlength: most_letters["true outcome"], "aria-describedby": `${id}-how`,
    ...(isNumber ? {} : { role: "combobox", "aria-expanded": "true", "aria-controls": list.id }),
  });
  let choices = [], at = 0;

  function mark(place) {
    at = (place + choices.length) % choices.length;
    [...list.children].forEach((node, index) => node.setAttribute("aria-selected", index === at));
    input.setAttribute("aria-activedescendant", `${id}-${at}`);
    list.children[at].scrollIntoView({ block: "nearest" });
  }

  function offer() {
    const typed = input.value.trim(), sought = typed.toLowerCase();
    const rank = (name) => (name.toLowerCase() === sought ? -1 : name.toLowerCase().indexOf(sought));
    const found = classes.filter((name) => name.toLowerCase().includes(sought))
      .sort((one, other) => rank(one) - rank(other));
    const known = found.filter((name) => name !== prediction || rank(name) < 0)
      .slice(0, MAX_LISTED).map((name) => [name, own(name)]);
    const unknown = [null, "I do not know which"];
    const another = found.some((name) => rank(name) < 0) ? [] : [[typed, ["Another: ", own(typed)]]];
    choices = typed ? [...known, ...another, unknown] : [unknown, ...known];
    fill(list, choices.map(([label, words], index) =>
      el("li", { id: `${id}-${index}`, role: "option", click: () => chosen(label) }, words)));
    mark(0);
  }

  function keydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") cancelled();
    else if (step && !isNumber) mark(at + step);
    else return;
    event.preventDefault();
  }

  function submit(event) {
    event.preventDefault();
    chosen(isNumber ? input.value.trim() || null : choices[at][0]);
  }

  if (!isNumber) {
    input.addEventListener("input", offer);
    offer();
  }
  return el("form", { class: "outcome", submit, keydown },
    el("label", { for: id }, isNumber ? "What is the true number?" : "What is the true outcome?"),
    input,
    el("p", { id: `${id}-how`, class: "soft" }, isNumber
      ? "Write it like 1200.5, or leave it blank if you do not know."
      : "Type to search, choose with the arrow keys, and press Enter."),
    !isNumber && list,
    el("div", { class: "line" },
      el("button", { class: "main" }, "Save"),
      el("button", { type: "button", click: cancelled }, "Cancel")));
}
