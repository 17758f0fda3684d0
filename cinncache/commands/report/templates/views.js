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

const linkedEntry = () => Number(/^#entry-(\d+)$/.exec(location.hash)?.[1]);

async function showLinkedEntry() {
  const number = linkedEntry();
  if (!(number >= 1 && number <= Number(dialog.dataset.entries))) return dialog.close();
  const html = await storedView(number - 1);
  if (number !== linkedEntry()) return;
  const body = byId("view-body");
  body.innerHTML = html;
  body.querySelectorAll(".name, li code").forEach(allowBreaks);
  byId("view-title").textContent = body.querySelector("[data-title]").dataset.title;
  if (!dialog.open) dialog.showModal();
  body.scrollTop = 0;
  body.focus();
}

// Opening adds a step to the history, so Back closes. Closing clears that step, and the next entry uses it again.
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#entry-"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history[history.state === "spare" || linkedEntry() ? "replaceState" : "pushState"](null, "", link.hash);
  showLinkedEntry();
});
addEventListener("hashchange", showLinkedEntry);

function closeEntry() {
  if (linkedEntry()) history.replaceState("spare", "", location.href.split("#")[0]);
  dialog.close();
}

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

addEventListener("toggle", (event) => fill(event.target), true);
document.querySelectorAll(".card").forEach(allowBreaks);
showLinkedEntry();
