// Single-key shortcuts. A key works the control that names it in `data-key`, if that is in sight.

import { byId } from "./dom.js";

const TYPING = "textarea, select, input:not([type=checkbox])";

/** The key that last worked a control. */
let used = null;

function keydown(event, keysOfView) {
  const { target } = event;
  // Held down, Enter would press a button again and again, and N would write in the note.
  if (event.repeat && ["Enter", used].includes(event.key)) return event.preventDefault();
  used = null;
  if (event.key === "Escape" && target.matches("#keyword")) byId("found").focus();
  if (!byId("keys").checked || target.matches(TYPING) || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase(), dialog = document.querySelector("dialog[open]");
  const control = [...(dialog ?? document).querySelectorAll("[data-key]")]
    .find((node) => node.dataset.key === key && node.checkVisibility());
  const move = dialog ? null : keysOfView()?.[key];
  if (!control && !move) return;
  event.preventDefault();
  if (move) return move();
  if (event.repeat) return;
  used = event.key;
  if (control.matches(TYPING)) control.focus();
  else control.click();
}

/** `keysOfView` gives further keys that only move the focus, and so may be held down. */
export function listenForKeys(keysOfView, remembered) {
  const box = byId("keys");
  function apply() {
    document.body.classList.toggle("no-keys", !box.checked);
    for (const node of document.querySelectorAll("[data-key]")) {
      node.ariaKeyShortcuts = box.checked ? node.dataset.key : null;
    }
  }
  box.checked = remembered("keys") !== "off";
  box.addEventListener("change", () => {
    remembered("keys", box.checked ? "on" : "off");
    apply();
  });
  apply();
  document.addEventListener("keydown", (event) => keydown(event, keysOfView));
}
