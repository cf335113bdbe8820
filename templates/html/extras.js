"use strict";
// Extras only: the report reads the same without them. No number is computed here.

for (const explorer of document.querySelectorAll(".explorer")) {
  const rows = JSON.parse(explorer.dataset.rows).map((row) => row.split("|"));
  const slider = explorer.querySelector("input");
  const show = () => {
    const row = rows[slider.value];
    for (const slot of explorer.querySelectorAll("[data-column]")) slot.textContent = row[slot.dataset.column];
    slider.setAttribute("aria-valuetext", row[0]);
  };
  slider.addEventListener("input", show);
  // After Back, a browser may put the handle where it was, without an input event.
  addEventListener("pageshow", () => setTimeout(show));
  show();
  explorer.hidden = false;
}

const orderOf = (cell) => {
  const text = cell.firstChild?.textContent.trim() ?? "";
  return cell.dataset.order ?? (/^[+−]?[\d,.]+$/.test(text) ? text.replaceAll(",", "").replace("−", "-") : undefined);
};

for (const table of document.querySelectorAll(".data table")) {
  const body = table.tBodies[0]; // averages and totals have a body of their own, and stay last
  if (body.rows.length < 3) continue;
  const headers = [...table.tHead.lastElementChild.cells];
  for (const [column, header] of headers.entries()) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      const compare = (a, b) => {
        if (!header.classList.contains("n")) return sign * a.textContent.localeCompare(b.textContent, document.documentElement.lang || "en", { numeric: true });
        const [x, y] = [orderOf(a), orderOf(b)];
        // Undefined values go last in either direction.
        return x === undefined || y === undefined ? (x === undefined) - (y === undefined) : sign * (x - y);
      };
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    });
  }
}

const contents = document.querySelector("nav ol");
if (contents) {
  const markEnds = () => {
    // Both are read first: the classes change the bar's padding, and so could move it.
    const before = contents.scrollLeft;
    const beyond = contents.scrollWidth - contents.clientWidth - before;
    contents.parentNode.classList.toggle("at-end", beyond < 2);
    contents.parentNode.classList.toggle("scrolled", before > 2);
  };
  contents.addEventListener("scroll", markEnds);
  addEventListener("resize", markEnds);
  markEnds();
}

// For browsers that cannot unfold details from the print style sheet.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll(".prints-all details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
