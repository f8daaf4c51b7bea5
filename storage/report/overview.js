// The totals, the failures, the shared legend and the table. Only one page of rows is ever built.

const PAGE_ROWS = 50;
const LISTED_FAILURES = 100;
const SCORES = ["CO", "ARI", "F"].filter((name) => data.rows.some((row) => row.scores?.[name] != null));
const collator = new Intl.Collator("en", { numeric: true });

// A title, the value that it sorts by, and how a row's cell is shown.
const COLUMNS = [
  ["", null, thumbnailCell],
  ["Name", (row) => row.name, nameCell],
  ["Status", (row) => row.status, statusCell],
  ["Size", (row) => row.width && row.width * row.height * row.planes, sizeOf],
  ["Classes", (row) => row.classes, (row) => row.classes],
  ["Areas", null, mixCell],
  ["Confidence", (row) => row.confidence, (row) => row.confidence.toFixed(2)],
  ["Novelty", (row) => row.novelty, (row) => percent(row.novelty)],
  ...SCORES.map((name) => [name, (row) => row.scores?.[name], (row) => rounded(row.scores[name])]),
  ["Seconds", (row) => row.seconds, (row) => row.seconds.toFixed(2)],
].map(([title, value, cell]) => ({ title, value, cell }));

const view = { column: COLUMNS[1], direction: 1, page: 0, rows: [] };

const linkTo = (row, child) => (row.key ? element("a", { href: `#${row.key}` }, child) : child);

function thumbnailCell(row) {
  return row.key && linkTo(row, element("img", { src: `sheets/${row.key}.jpg`, alt: row.name }));
}

function nameCell(row) {
  const remark = row.error ?? row.note;
  const line = remark && element("div", { className: row.error ? "failed" : "note" }, remark);
  return element("div", {}, linkTo(row, row.name), line);
}

function statusCell(row) {
  return element("span", { className: row.status }, row.status, row.outdated ? ", outdated" : null);
}

function mixCell(row) {
  const total = sum((row.mix ?? []).map(([, , pixels]) => pixels));
  const part = ([, colour, pixels]) => coloured("", colour, { flex: pixels / total });
  return element("span", { className: "mix" }, ...(row.mix ?? []).map(part));
}

function selectRows() {
  const text = byId("search").value.toLowerCase();
  const status = byId("status").value;
  const matches = (row) => [row.name, row.error, row.note].join("\n").toLowerCase().includes(text);
  const { value } = view.column;
  view.rows = data.rows.filter((row) => (!status || row.status === status) && matches(row));
  view.rows.sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a == null || b == null) return (a == null) - (b == null); // last, in either direction
    return view.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
  showPage(0);
}

function showPage(page) {
  view.page = page;
  const first = page * PAGE_ROWS;
  const rows = view.rows.slice(first, first + PAGE_ROWS);
  const align = (column) => ({ className: column.title === "Name" ? "text" : "" });
  const cell = (row) => (column) =>
    element("td", align(column), column.value && column.value(row) == null ? null : column.cell(row));
  const head = (column) => {
    const button = column.value && element("button", {}, column.title);
    const node = element("th", align(column), button ?? column.title);
    if (button) node.onclick = () => sortBy(column);
    if (column === view.column) node.setAttribute("aria-sort", view.direction > 0 ? "ascending" : "descending");
    return node;
  };
  byId("images").tHead.replaceChildren(element("tr", {}, ...COLUMNS.map(head)));
  byId("images").tBodies[0].replaceChildren(...rows.map((row) => element("tr", {}, ...COLUMNS.map(cell(row)))));
  byId("range").textContent = rows.length
    ? `${whole(first + 1)}–${whole(first + rows.length)} of ${whole(view.rows.length)}`
    : "No image matches";
  byId("earlier").disabled = page === 0;
  byId("later").disabled = first + PAGE_ROWS >= view.rows.length;
}

function sortBy(column) {
  view.direction = column === view.column ? -view.direction : 1;
  view.column = column;
  selectRows();
}

function showTotals() {
  const having = (status) => data.rows.filter((row) => row.status === status).length;
  const done = data.rows.filter((row) => row.mix);
  const labelled = (row) => sum(row.mix.map(([, , pixels]) => pixels));
  const pixels = sum(done.map(labelled));
  const mean = (name) => sum(done.map((row) => (row[name] ?? 0) * labelled(row))) / (pixels || 1);
  const tile = (value, title, className = "") =>
    element("div", {}, element("b", { className }, value), element("span", { className: "quiet" }, title));
  byId("totals").append(
    ...["done", "failed", "pending"].map((status) => tile(whole(having(status)), status, having(status) ? status : "")),
    tile(rounded(pixels / 1e6), "megapixels labelled"),
    tile(mean("confidence").toFixed(2), "mean confidence"),
    tile(percent(mean("novelty")), "novel"),
  );
  const settings = Object.entries({ method: "auto", ...data.settings });
  byId("settings").textContent = settings.map(([name, value]) => `${name}: ${value}`).join(" · ");
  byId("made").textContent = data.made;
}

function showFailures() {
  const failed = data.rows.filter((row) => row.status === "failed");
  const item = (row) => element("li", {}, element("b", { className: "failed" }, row.name), " ", row.error);
  const list = byId("failures").querySelector("ul");
  list.append(...failed.slice(0, LISTED_FAILURES).map(item));
  if (failed.length > LISTED_FAILURES) {
    list.append(element("li", {}, `and ${whole(failed.length - LISTED_FAILURES)} more in the table below`));
  }
  byId("failures").hidden = !failed.length;
}

function showLegend() {
  const total = sum(data.legend.map((entry) => entry.pixels)) || 1;
  const card = (entry) => {
    const share = `${percent(entry.pixels / total)} of the area, in ${counted(entry.images, "image")}`;
    const title = element("b", {}, coloured("swatch", entry.colour), titleOf(entry));
    const patches = entry.patches.map((src) => element("img", { src, alt: `A patch of ${entry.name}` }));
    const bar = element("div", { className: "bar" }, title, element("span", { className: "quiet" }, share));
    return element("div", {}, bar, element("div", {}, ...patches));
  };
  byId("legend").querySelector(".classes").append(...data.legend.map(card));
  byId("legend").hidden = false;
}

byId("search").oninput = byId("status").onchange = selectRows;
byId("earlier").onclick = () => showPage(view.page - 1);
byId("later").onclick = () => showPage(view.page + 1);
showTotals();
showFailures();
if (data.legend) showLegend();
selectRows();
