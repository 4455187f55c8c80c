// A certificate's page may come from a cache, so it asks the site whether it is still in force.
"use strict";

(() => {
  const status = document.getElementById("status");
  const live = document.getElementById("live");

  async function confirmed() {
    const obstacle = Site.obstacle();
    if (obstacle) return obstacle;
    const result = await Site.verify(await Site.fresh(document.getElementById("download").href));
    if (result.unfinished) throw new Error(result.reason);
    if (result.valid) return `Your browser checked its signature and the current status list on ${result.day}.`;
    Ageing.show(status, result.state, Site.visible(result.reason));
    return "That is what your browser found just now. The rest of this page may be older.";
  }

  async function refresh() {
    live.hidden = true;
    if (status.dataset.state !== "in-force") return;
    live.textContent = await confirmed().catch(() => "Your browser could not check for a change since then.");
    live.hidden = false;
  }

  Ageing.watch(refresh);
})();
