"use strict";
// Shows what is kept compressed: each entry, and then each change.

const byId = (id) => document.getElementById(id);
const packs = document.querySelectorAll(".pack");
const dialog = byId("view");
const packSize = Number(dialog.dataset.packSize);

// A view is HTML that the templates have already escaped.
async function storedView(number) {
  const bytes = Uint8Array.from(atob(packs[Math.floor(number / packSize)].textContent), (c) => c.charCodeAt(0));
  const views = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
  return views[number % packSize];
}

// A name can be longer than a line. It then breaks between two of its words.
function allowBreaks(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const end = /^[^]*?\w{12}_(?=\w{12})/.exec(walker.currentNode.data)?.[0].length;
    if (end) walker.currentNode.splitText(end).before(document.createElement("wbr"));
  }
}

const linkedEntry = () => /^#entry-(.*)$/.exec(location.hash)?.[1] ?? null;
let shownEntry = null;
let opener = null;

async function showLinkedEntry() {
  const name = linkedEntry();
  if (name === null) return dialog.close();
  const count = Number(dialog.dataset.entries);
  const exists = /^[1-9]\d*$/.test(name) && Number(name) <= count;
  const html = exists ? await storedView(name - 1) : "";
  if (name !== linkedEntry()) return;
  const body = byId("view-body");
  body.innerHTML = html;
  if (!exists) body.textContent = `This report has ${count} entries, and none is "${name}". The link may be for another report.`;
  body.querySelectorAll(".name, li code").forEach(allowBreaks);
  byId("view-title").textContent = exists ? body.querySelector("[data-title]").dataset.title : "No such entry";
  listOps(body);
  shownEntry = name;
  if (!dialog.open) dialog.showModal();
  body.scrollTop = 0;
  body.focus();
}

// Opening adds a step to the history, and closing takes that step back. So Back always does something.
let leaving = Promise.resolve();
addEventListener("click", async (event) => {
  const link = event.target.closest('a[href^="#entry-"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await leaving;
  opener = link;
  if (linkedEntry() === null) history.pushState("opened", "", link.hash);
  else history.replaceState(history.state, "", link.hash);
  showLinkedEntry();
});
addEventListener("hashchange", showLinkedEntry);

function closeEntry() {
  if (!dialog.open) return;
  dialog.close();
  if (linkedEntry() === null) return;
  if (history.state !== "opened") return history.replaceState(null, "", location.href.split("#")[0]);
  leaving = new Promise((done) => addEventListener("popstate", done, { once: true }));
  history.back();
}

// After a reload no link has opened it, so the focus goes to its row.
dialog.addEventListener("close", () => {
  if (dialog.open || location.hash.startsWith("#problem-")) return;
  const row = Array.from(document.querySelectorAll("#entries a")).find((link) => link.hash === `#entry-${shownEntry}`);
  (opener?.isConnected ? opener : row ?? byId("search"))?.focus({ preventScroll: Boolean(opener) });
  opener = null;
});

// Neither the second half of a double click on a link nor the end of a selection may close it.
let pressed = null;
dialog.addEventListener("mousedown", (event) => (pressed = event.target));
dialog.addEventListener("click", (event) => {
  const isOutside = event.target === dialog && pressed === dialog;
  if (event.detail < 2 && (isOutside || event.target === byId("close"))) closeEntry();
});
dialog.addEventListener("cancel", closeEntry);

async function fill(details) {
  const number = details.dataset.view;
  if (!(details.open && number)) return;
  delete details.dataset.view;
  details.insertAdjacentHTML("beforeend", await storedView(Number(number)));
}

addEventListener("click", async (event) => {
  const button = event.target.closest("button.copy");
  if (!button) return;
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  // Where the page may not use the clipboard, the command stays selected.
  const isCopied = await navigator.clipboard?.writeText(command.textContent).then(() => true, () => false);
  button.textContent = isCopied ? "Copied" : "Press Ctrl-C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
});
addEventListener("toggle", (event) => fill(event.target), true);
document.querySelectorAll(".card").forEach(allowBreaks);
showLinkedEntry();
