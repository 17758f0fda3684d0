// Filters and sorts the table of entries.

const search = byId("search");
const more = byId("more");
const table = byId("entries");
const pageSize = Number(more.dataset.rows);
const headings = Array.from(table.tHead.rows[0].cells);
const wordsOf = (text) => text.toLowerCase().split(/[\s,]+/).map((word) => word.replace(/:$/, "")).filter(Boolean);
const opNames = new Set();

const rows = Array.from(table.tBodies[0].rows, (row) => {
  const [shared, ...endings] = row.dataset.groups.split(" ");
  const texts = Array.from(row.cells, (cell) => cell.textContent);
  const name = texts[0];
  const ops = wordsOf(row.dataset.ops);
  ops.forEach((op) => opNames.add(op));
  return {
    row,
    values: headings.map((heading, at) => (heading.classList.contains("number") ? parseFloat(row.cells[at].dataset.value ?? texts[at]) : texts[at])),
    ops,
    text: [...texts, ...ops, row.dataset.process, row.dataset.fingerprint, ...endings.map((ending) => name.slice(0, shared) + ending)]
      .join(" ")
      .toLowerCase(),
  };
});
byId("op-names").append(...Array.from(opNames).sort().map((op) => new Option(op)));

// A word may be any part of a name, a hash or a cell. An op's whole name, with its dialect, means only that op.
function testFor(word) {
  if (opNames.has(word)) return (item) => item.ops.includes(word);
  const parts = word.replace(/(?<=.)(?:_?_cond_.*|_cloned_\d+.*)/, "").split(/\.\.\.|\u2026/);
  return (item) => parts.every((part) => item.text.includes(part));
}

const collator = new Intl.Collator("en", { numeric: true });
const isEmpty = (value) => value === "" || Number.isNaN(value);
const memory = `cinncache ${location.pathname}`;
const state = { filter: "", column: null, descending: false, limit: pageSize, focus: null };
let sorted = rows;

function sortRows() {
  const { column, descending } = state;
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  if (!headings[column]) return;
  headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  sorted = rows.slice().sort((one, other) => {
    const [a, b] = [one.values[column], other.values[column]];
    if (isEmpty(a) || isEmpty(b)) return isEmpty(a) - isEmpty(b);
    return (typeof a === "number" ? a - b : collator.compare(a, b)) * (descending ? -1 : 1);
  });
}

// A name's end is its counter or hash, so that stays in sight when the rest is cut.
function reveal(row) {
  const link = row.querySelector("a");
  if (link.title) return;
  link.title = link.textContent;
  const parts = [link.title.slice(0, -7), link.title.slice(-7)];
  link.replaceChildren(...parts.map((part) => Object.assign(document.createElement("span"), { textContent: part })));
  row.hidden = false;
}

function showRows() {
  const { limit } = state;
  const tests = wordsOf(state.filter).map(testFor);
  const matching = sorted.filter((item) => tests.every((test) => test(item)));
  const shown = matching.slice(0, limit).map((item) => item.row);
  shown.forEach(reveal);
  table.tBodies[0].replaceChildren(...shown);
  table.hidden = !matching.length;
  byId("nothing").hidden = !table.hidden;
  more.hidden = matching.length <= limit;
  byId("shown").textContent = `${matching.length} of ${rows.length}` + (more.hidden ? "" : `, first ${limit} shown`);
}

// A sandboxed preview has no storage, and then only the reload forgets.
function withStorage(action) {
  try {
    action(sessionStorage);
  } catch {}
}

function change(update) {
  Object.assign(state, { limit: pageSize }, update);
  if ("column" in update) sortRows();
  showRows();
}

search.addEventListener("input", () => change({ filter: search.value }));
more.addEventListener("click", () => {
  const firstNew = state.limit;
  change({ limit: state.limit * 5 });
  table.tBodies[0].rows[firstNew].querySelector("a").focus();
});
addEventListener("click", (event) => {
  const filter = event.target.closest("a[data-filter]")?.dataset.filter;
  if (filter) change({ filter: (search.value = filter) });
});
headings.forEach((heading, column) =>
  heading.addEventListener("click", () =>
    change({ column, descending: column === state.column ? !state.descending : heading.classList.contains("number") }),
  ),
);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !dialog.open) {
    event.preventDefault();
    search.focus();
  }
});

const controls = () => Array.from(document.querySelectorAll("main :is(a, button, input, summary)"));
addEventListener("pagehide", () => {
  state.focus = controls().indexOf(document.activeElement);
  withStorage((storage) => storage.setItem(memory, JSON.stringify(state)));
});

withStorage((storage) => Object.assign(state, JSON.parse(storage.getItem(memory))));
search.value = state.filter;
sortRows();
showRows();
controls()[state.focus]?.focus({ preventScroll: true });
