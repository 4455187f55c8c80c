// The index: search, and a filter by status.
"use strict";

(() => {
  const byId = (id) => document.getElementById(id);
  const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const entries = Array.from(document.querySelectorAll(".entries li"), (row) => {
    const texts = Array.from(row.querySelectorAll("div"), (part) => part.textContent);
    return { row, text: folded([row.dataset.words, ...texts].join(" ")) };
  });

  function filter() {
    const words = folded(byId("words").value).replaceAll("sha256:", "").split(/\s+/);
    const state = byId("state").value;
    let shown = 0;
    for (const { row, text } of entries) {
      const fits = (!state || row.dataset.state === state) && words.every((word) => text.includes(word));
      row.hidden = !fits;
      shown += fits;
    }
    byId("count").textContent = `${shown.toLocaleString("en")} of ${entries.length.toLocaleString("en")} shown.`;
  }

  byId("search").hidden = false;
  byId("search").addEventListener("input", filter);
  addEventListener("pageshow", filter); // Going back restores the fields.
  Ageing.watch(() => {
    byId("stale").hidden = !Ageing.isStale();
    filter();
  });
})();
