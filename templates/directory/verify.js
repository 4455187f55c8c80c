// The page on which a certificate is checked. All text goes in as text, never as markup.
"use strict";

(() => {
  const byId = (id) => document.getElementById(id);
  const picked = { certificate: null, model: null };
  const noModel = byId("model-name").textContent;
  let latest = 0;

  function make(tag, content, className = "") {
    const element = Object.assign(document.createElement(tag), { className });
    if (typeof content === "string") element.textContent = Site.visible(content);
    else element.append(...content);
    return element;
  }

  const section = (title, id, lines) =>
    lines.length ? [make("h2", title), Object.assign(make("ul", lines.map((line) => make("li", line))), { id })] : [];

  const OPEN = {
    signature: "The signature.",
    issuer: "Who signed it.",
    dates: "Its dates.",
    status: "Whether it has been suspended, withdrawn or replaced.",
    model: "The model. Nothing here shows that a model you were given is the one that was assessed.",
  };
  const HELD = {
    signature: () => "The signature: nothing was changed since signing, and the statement does not contradict itself.",
    issuer: ({ anchor }) =>
      `The key: this site lists ${anchor.fingerprint} as a key of ${anchor.holder}` +
      (anchor.retired ? `. It was retired on ${anchor.retired}, after it signed this.` : "."),
    dates: ({ day }) => `The dates: ${day}, this device's date in UTC, is within its period.`,
    status: ({ list }) =>
      `The status: it stands in the issuer's signed list ${+list.number} of ${Shapes.dayOf(list.issued_at)}, ` +
      `which may be relied on until ${list.valid_until}.`,
    model: ({ claim }) =>
      `Your copy is exactly the signed ${Rules.SUBJECTS[claim.basis.outputs]}.` +
      (Rules.leavesOutGit(claim) ? " That leaves out .git, .github, .gitignore and .gitattributes, so deploy it without them." : ""),
  };
  const NEVER = [
    "Whether the measurements are true, and the test data was like real use. That is the issuer's word.",
    "Whether the scheme is the one that you need, and whether a dossier or a printout is the signed one.",
  ];

  function outcome({ verdict, role, basis }) {
    if (verdict !== "pass") return "It gives measurements, and judges nothing.";
    const what = basis.outputs === "model file" ? "the model meets" : `the ${basis.outputs} meet`;
    return `${role === "body" ? "The issuer states" : "The vendor itself declares"} that ${what} the scheme's limits.`;
  }

  /** One that a later release added is shown by its name and its reason alone. */
  function assumptions({ assumptions = [], decision }) {
    if (!assumptions.length) return [];
    const items = assumptions.map(({ id, reason }) =>
      make("li", [make("strong", Object.hasOwn(ASSUMPTIONS, id) ? ASSUMPTIONS[id] : ""), make("span", ` ${reason} (${id})`)]),
    );
    const count = `${items.length} assumption${items.length > 1 ? "s" : ""}`;
    return [
      make("p", [make("strong", `This rests on ${count}${decision ? ", which the issuer accepts" : ""}.`)]),
      Object.assign(make("ul", items, "assumptions"), { id: "assumptions" }),
    ];
  }

  function banner({ valid, state, reason, claim, checked }) {
    const word = valid ? `Valid ${claim.kind}` : (STATES[state] ?? "Not valid for this model");
    const lines = [make("p", [make("span", word, "state")]), make("p", valid ? outcome(claim) : reason, "why")];
    if (!valid) lines.push(make("p", state === "unconfirmed" ? "Do not rely on it until it is confirmed." : "Do not rely on it."));
    if (valid) lines.push(...assumptions(claim));
    if (valid && !checked.includes("model")) lines.push(make("p", "No model was compared with it."));
    if (valid && claim.warnings.length) lines.push(make("p", "Read the signed warnings below."));
    const box = make("section", lines, "status");
    Object.assign(box.dataset, { state, valid, kind: claim?.kind ?? "" });
    return box;
  }

  function statement({ claim, list, state, valid }) {
    const { basis, decision, scheme, target } = claim;
    const served = target.choices?.served_model;
    const replay = { no: "not replayed", sample: "a sample replayed", "every row": "every row replayed" };
    const facts = {
      Model: `${target.name}, from ${target.vendor ?? "an unnamed vendor"}`,
      Client: decision?.details.client_name,
      Scope: decision?.details.scope,
      "Intended use": target.intended_use,
      Scheme: `${scheme.title} (${scheme.id}, version ${+scheme.version})`,
      Issuer: claim.issuer,
      Period: `${claim.valid_from} to ${claim.valid_until}`,
      Basis: `Answers from the ${basis.outputs}; ${replay[basis.reproduced]} at signing; data supplied by the ${basis.data_supplied_by}`,
      "Served as": served && [served.model_name, served.model_version && `version ${served.model_version}`].filter(Boolean).join(", "),
      "Not replayed": Object.keys(basis.not_replayed).join(", "),
      "Scored by a plug-in": Object.keys(claim.plugins).join(", "),
      "Refused before": +basis.earlier_refusals > 0 && `Earlier attempts for this model: ${+basis.earlier_refusals}. The confidence holds for one attempt.`,
      "SHA-256": Rules.subjectOf(claim).sha256,
      Id: claim.id,
      Format: +claim.format === 1 && "1, from certify 0.1.0. It names no assumptions, and its warnings may bear on the verdict.",
    };
    const rows = Object.entries(facts).filter(([, text]) => text);
    const link = Object.assign(make("a", "See its findings and history."), { href: `certificates/${claim.id}.html` });
    return [
      make("h2", "What was signed"),
      ...(valid ? [] : assumptions(claim)),
      make("dl", rows.flatMap(([heading, text]) => [make("dt", heading), make("dd", text)]), "facts"),
      ...(list?.certificates[claim.id] && state !== "invalid" ? [make("p", [link])] : []),
      ...section("Signed warnings", "warnings", claim.warnings),
    ];
  }

  function show(result) {
    const open = Object.keys(OPEN).filter((name) => !result.checked.includes(name) && (name !== result.failed || result.state === "unconfirmed"));
    const held = result.claim ? result.checked : [];
    byId("result").replaceChildren(
      banner(result),
      ...(result.claim ? statement(result) : []),
      ...section("Checked", "checked", held.map((name) => HELD[name](result))),
      ...section("Not checked", "not-checked", [...open.map((name) => OPEN[name]), ...NEVER]),
    );
    byId("result").firstChild.scrollIntoView({ block: "nearest" });
  }

  async function digestsOf(model, turn, counts) {
    const content = await model.read();
    const files = content instanceof Map ? new Map([...content].filter(([name]) => counts(name))) : new Map([["", content]]);
    const total = [...files.values()].reduce((sum, file) => sum + file.size, 0);
    const digests = new Map();
    let done = 0;
    function onRead(bytes) {
      if (turn !== latest) throw new Error("Another check has begun.");
      done += bytes;
      byId("progress").textContent = `Reading the model: ${Math.floor((100 * done) / (total || 1))}%`;
    }
    for (const [name, file] of files) digests.set(name, await Digests.ofFile(file, onRead));
    return content instanceof Map ? digests : digests.get("");
  }

  async function resultFor({ certificate, model }, turn) {
    const file = await certificate.read();
    if (file instanceof Map) throw new Error("A certificate is one file, and this is a folder.");
    const content = new Uint8Array(await file.slice(0, Rules.MAX_BYTES + 1).arrayBuffer());
    if (new TextDecoder().decode(content.subarray(0, 5)) === "%PDF-") {
      throw new Error("This is a PDF. Open it, save the signed .json file that is attached to it, and choose that.");
    }
    return Site.verify(content, model && ((counts) => digestsOf(model, turn, counts)));
  }

  async function check(change) {
    const turn = ++latest;
    const { certificate, model } = Object.assign(picked, change);
    byId("result").replaceChildren();
    byId("model-name").textContent = model ? Site.visible(model.name) : noModel;
    byId("forget").hidden = !model;
    if (!certificate) return;
    byId("certificate-name").textContent = Site.visible(certificate.name);
    Object.assign(byId("progress"), { hidden: false, textContent: "Checking…" });
    const result = await resultFor(picked, turn).catch((error) => ({
      valid: false,
      state: "unconfirmed",
      reason: error.message,
      checked: [],
    }));
    if (turn !== latest) return;
    byId("progress").hidden = true;
    show(result);
  }

  const obstacle = Site.obstacle();
  if (obstacle) {
    byId("unable").textContent = obstacle;
    return;
  }
  Picking.listen(byId("certificate-zone"), (certificate) => check({ certificate }));
  Picking.listen(byId("model-zone"), (model) => check({ model }));
  byId("forget").addEventListener("click", () => {
    byId("model").focus();
    check({ model: null });
  });
  byId("unable").hidden = true;
  byId("pickers").hidden = false;
})();
