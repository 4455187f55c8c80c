// What the pages that verify need from the site and the browser.
"use strict";

const Site = (() => {
  const { root, list } = document.body.dataset;
  const PATIENCE = 30_000;

  /** The query is new each time, to get past caches that `no-store` does not reach. */
  async function fresh(path) {
    const response = await fetch(`${path}?fresh=${crypto.randomUUID()}`, {
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE),
    }).catch(() => null);
    if (!response?.ok) throw new Error(`The site did not deliver ${path.split("/").pop()}. Try again later.`);
    return new Uint8Array(await response.arrayBuffer());
  }

  /** Why nothing can be checked here, if that is so. */
  function obstacle() {
    if (location.protocol === "file:") {
      return "This page was opened as a file, so it cannot fetch the current status. Open it on the issuer's site.";
    }
    if (!isSecureContext || !crypto.subtle) {
      return "This page did not come over a secure connection, so your browser will not check signatures. Open it at an address that starts with https://.";
    }
    return null;
  }

  const verify = (certificate, model) =>
    Rules.verify({
      certificate,
      model,
      trust: () => fresh(`${root}trust.json`),
      status: () => fresh(`${root}status.json`),
      day: Shapes.dayOf(Date.now()),
      leastNumber: Number(list),
    });

  /** The text with anything that could reorder it, or fake a line, written as an escape. */
  const visible = (text) =>
    text
      .replaceAll("\n", " ")
      .replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

  return { fresh, obstacle, verify, visible };
})();
