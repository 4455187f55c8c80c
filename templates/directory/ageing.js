// A static page outlives what it says. This takes "in force" back; it never grants it.
"use strict";

const Ageing = (() => {
  const { listUntil } = document.body.dataset;
  const today = () => new Date().toISOString().slice(0, 10);
  const isStale = () => today() > listUntil;

  function show(element, state, sentence) {
    element.dataset.state = state;
    element.querySelector(".state").textContent = STATES[state];
    const why = element.querySelector(".why");
    if (why) why.textContent = sentence;
  }

  function age(element) {
    const { state, from, until } = element.dataset;
    if (state !== "in-force") return;
    if (today() > until) {
      show(element, "expired", `It has expired: its last day was ${until}.`);
    } else if (today() < from) {
      show(element, "early", `It starts on ${from}, and this device's date is ${today()}.`);
    } else if (isStale()) {
      const advice = "Reload it. If this message stays, ask the issuer.";
      show(element, "unconfirmed", `This page is out of date: its last day was ${listUntil}. ${advice}`);
    }
  }

  /** Now, and again on each new day that the page stays open. */
  function watch(then = () => {}) {
    let day;
    function update() {
      if (day === today()) return;
      day = today();
      document.querySelectorAll("[data-until]").forEach(age);
      then();
    }
    update();
    setInterval(update, 60_000);
    document.addEventListener("visibilitychange", update);
  }

  return { isStale, show, watch };
})();
