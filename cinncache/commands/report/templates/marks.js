// Marks the lines of an entry's code that compute the chosen op.

function listOps(body) {
  const buttons = Array.from(body.querySelectorAll("button[data-op]"));
  const name = (button) => `${button.textContent} ${button.closest("tr").querySelector("b").textContent}`;
  byId("op")?.append(...buttons.map((button) => new Option(name(button), button.dataset.op)));
}

function chooseOp(op) {
  byId("op").value = op;
  dialog.querySelectorAll("button[data-op]").forEach((button) => button.setAttribute("aria-pressed", button.dataset.op === op));
  dialog.querySelectorAll("[data-ops]").forEach((line) => line.classList.toggle("chosen", line.dataset.ops.split(" ").includes(op)));
  const lines = dialog.querySelectorAll(".chosen");
  const first = dialog.querySelector("details[open] .chosen") ?? lines[0];
  byId("marked").textContent = op ? `${lines.length} line${lines.length === 1 ? "" : "s"} in all its kernels` : "";
  if (!first) return;
  first.closest("details").open = true;
  first.scrollIntoView({ block: "center" });
}

dialog.addEventListener("change", (event) => event.target.id === "op" && chooseOp(event.target.value));
dialog.addEventListener("click", (event) => {
  const button = event.target.closest("tr")?.querySelector("button[data-op]");
  if (!button || (event.target !== button && String(getSelection()))) return;
  chooseOp(button.getAttribute("aria-pressed") === "true" ? "" : button.dataset.op);
});
