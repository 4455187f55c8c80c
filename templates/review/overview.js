// The audit's name and its warnings, which can grow while the review runs.

import { ask, review } from "./api.js";
import { byId, complain, el, fill, own, plural } from "./dom.js";

export async function refreshOverview() {
  try {
    review.overview = await ask("overview");
  } catch (error) {
    return complain(error.message);
  }
  const { name, certifying, warnings } = review.overview, box = byId("warnings");
  document.title = `Review of ${name}`;
  fill(byId("name"), own(name));
  fill(byId("mode"), certifying ? "Certifying review" : "Review");
  box.hidden = !warnings.length;
  fill(box.querySelector("summary"), plural(warnings.length, "warning"), " on this audit");
  fill(box.querySelector("ul"), warnings.map((text) => el("li", {}, text)));
}
