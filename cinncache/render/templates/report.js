"use strict";

const byId = (id) => document.getElementById(id);
// A view is HTML that the templates have already escaped.
const storedView = (name) => JSON.parse(byId(`${name}-view`).textContent);

const search = byId("search");
const more = byId("more");
const body = byId("entries").tBodies[0];
const pageSize = Number(more.dataset.rows);
const rows = Array.from(body.rows, (row) => ({ row, ...row.dataset }));
let limit = pageSize;

function showRows() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = rows.filter((item) => words.every((word) => item.search.includes(word)));
  const shown = matching.slice(0, limit).map((item) => item.row);
  for (const row of shown) row.hidden = false;
  body.replaceChildren(...shown);
  more.hidden = matching.length <= limit;
  byId("shown").textContent = `${matching.length} of ${rows.length}` + (more.hidden ? "" : `, first ${limit} shown`);
}

search.addEventListener("input", () => {
  limit = pageSize;
  showRows();
});
more.addEventListener("click", () => {
  limit *= 5;
  showRows();
});

const sorters = document.querySelectorAll("[data-sort]");
for (const button of sorters) {
  button.addEventListener("click", () => {
    const key = button.dataset.sort;
    rows.sort((a, b) => b[key] - a[key] || b.order - a.order);
    for (const other of sorters) other.parentElement.removeAttribute("aria-sort");
    button.parentElement.setAttribute("aria-sort", key === "order" ? "ascending" : "descending");
    showRows();
  });
}

const dialog = byId("view");

function showLinkedEntry() {
  const name = location.hash.slice(1);
  if (/^entry-\d+$/.test(name) && byId(`${name}-view`)) {
    byId("view-body").innerHTML = storedView(name);
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
  } else {
    dialog.close();
  }
}

addEventListener("hashchange", showLinkedEntry);
dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.startsWith("#entry-")) history.pushState(null, "", location.href.split("#")[0]);
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !dialog.open) {
    event.preventDefault();
    search.focus();
  }
});

function fill(details) {
  if (details.open && details.dataset.fill) {
    details.insertAdjacentHTML("beforeend", storedView(details.dataset.fill));
    delete details.dataset.fill;
  }
}

addEventListener("toggle", (event) => fill(event.target), true);
document.querySelectorAll("details[open]").forEach(fill);
showRows();
showLinkedEntry();
