"use strict";
// Extras only: the report reads the same without them. No number is computed here.

for (const explorer of document.querySelectorAll(".explorer")) {
  const rows = JSON.parse(explorer.dataset.rows);
  const slider = explorer.querySelector("input");
  const show = () => {
    const row = rows[slider.value];
    for (const slot of explorer.querySelectorAll("[data-column]")) slot.textContent = row[slot.dataset.column];
    slider.setAttribute("aria-valuetext", row[0]);
  };
  slider.addEventListener("input", show);
  show();
  explorer.hidden = false;
}

for (const table of document.querySelectorAll(".data table")) {
  const body = table.tBodies[0];
  if (body.rows.length < 3) continue;
  const headers = [...table.tHead.rows[0].cells];
  for (const [column, header] of headers.entries()) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      const compare = (a, b) => {
        if (!header.classList.contains("n")) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
        const [x, y] = [a.dataset.order, b.dataset.order];
        // Undefined values go last in either direction.
        return x === undefined || y === undefined ? (x === undefined) - (y === undefined) : sign * (x - y);
      };
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    });
  }
}

// For browsers that cannot unfold details from the print style sheet.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
