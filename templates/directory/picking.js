// What the user drops or picks: a file, or a folder as a Map of its files by relative name.
"use strict";

const Picking = (() => {
  const promised = (call) => new Promise((resolve, reject) => call(resolve, reject));

  async function gather(folder, prefix, files) {
    const reader = folder.createReader();
    for (;;) {
      const entries = await promised(reader.readEntries.bind(reader)); // It gives them in batches.
      if (!entries.length) return files;
      for (const entry of entries) {
        if (entry.isDirectory) await gather(entry, `${prefix}${entry.name}/`, files);
        else files.set(prefix + entry.name, await promised(entry.file.bind(entry)));
      }
    }
  }

  // Each gives `{name, read}`. What cannot be used fails in `read`, and so fails the check.
  const ofFile = (file) => ({ name: file.name, read: async () => file });

  function fromInput({ files: [...files], webkitdirectory }) {
    if (!webkitdirectory) return ofFile(files[0]);
    const named = files.map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ""), file]);
    return { name: `${files[0].webkitRelativePath.split("/")[0]}/`, read: async () => new Map(named) };
  }

  function fromDrop({ files, items }) {
    if (files.length > 1) {
      return { name: `${files.length} files`, read: () => Promise.reject(new Error("Drop one file or folder at a time.")) };
    }
    const entry = [...items].find((item) => item.kind === "file").webkitGetAsEntry();
    return entry?.isDirectory ? { name: `${entry.name}/`, read: () => gather(entry, "", new Map()) } : ofFile(files[0]);
  }

  function listen(zone, onPick) {
    for (const input of zone.querySelectorAll("input")) {
      input.addEventListener("change", () => {
        if (input.files.length) onPick(fromInput(input));
        input.value = ""; // So that picking the same file again checks it again.
      });
    }
    zone.addEventListener("dragover", () => zone.classList.add("over"));
    zone.addEventListener("dragleave", () => zone.classList.remove("over"));
    zone.addEventListener("drop", (event) => {
      zone.classList.remove("over");
      if (event.dataTransfer.files.length) onPick(fromDrop(event.dataTransfer));
    });
  }

  // Left to itself, the browser would leave the page to show a dropped file.
  for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

  return { listen };
})();
