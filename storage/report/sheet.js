// One image's sheet. The address's fragment holds its key, so the browser's history works.

const PIXELATED_BELOW = 400; // a picture this small is enlarged without blurring
const opened = { row: null, sheet: null, scroll: 0 };

function route() {
  const row = data.rows.find((row) => `#${row.key}` === location.hash);
  if (row && !opened.row) opened.scroll = scrollY;
  opened.row = row;
  byId("overview").hidden = Boolean(row);
  byId("sheet").hidden = !row;
  scrollTo(0, row ? 0 : opened.scroll);
  if (!row) return;
  const script = element("script", { src: `sheets/${row.key}.js` });
  script.onload = () => script.remove();
  script.onerror = () => showNotes([`${script.src} is missing; write the report again`]);
  document.head.append(script);
}

// Each sheet's script calls this.
function showSheet(key, sheet) {
  const { row } = opened;
  if (key !== row?.key) return;
  opened.sheet = sheet;
  byId("name").textContent = row.name;
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  byId("stage").classList.toggle("small", Math.max(row.width, row.height) < PIXELATED_BELOW);
  byId("stack").hidden = sheet.views.length < 2;
  Object.assign(byId("plane"), { max: sheet.views.length - 1, value: sheet.views.length >> 1 });
  byId("novel").textContent = `${percent(sheet.novelty)} of the pixels resemble no class`;
  showNotes([row.error, row.outdated && "this result is outdated", ...sheet.notes].filter(Boolean));
  showLayers();
  showAreas(sheet);
  showCurve(sheet);
  showDetails(row, sheet);
}

function showNotes(notes) {
  byId("notes").replaceChildren(...notes.map((note) => element("li", { className: "note" }, note)));
}

function showLayers() {
  const { views } = opened.sheet;
  const shown = views[byId("plane").value];
  const layer = document.querySelector("[name=layer]:checked").value;
  for (const [id, src] of [["picture", shown.image], ["layer", shown[layer]]]) {
    byId(id).hidden = !src;
    if (src) byId(id).src = src;
  }
  byId("layer").style.opacity = byId("opacity").value / 100;
  byId("ramp").hidden = layer !== "confidence";
  byId("novel").hidden = layer !== "novel";
  const some = views.length < opened.row.planes ? ` (${views.length} of ${opened.row.planes} planes are drawn)` : "";
  byId("stack").firstChild.textContent = shown.plane + some;
}

function showAreas({ classes, areas }) {
  const total = sum(classes.map((entry) => entry.pixels)) || 1;
  const largest = areas && Math.max(...Object.values(areas));
  const line = (tag, [first, ...rest]) =>
    element("tr", {}, element(tag, { className: "text" }, first), ...rest.map((text) => element(tag, {}, text)));
  const cells = (entry) => [
    element("span", {}, coloured("swatch", entry.colour), titleOf(entry)),
    percent(entry.pixels / total),
    areas ? measured(areas[entry.number], 2, largest) : whole(entry.pixels),
    entry.confidence.toFixed(2),
  ];
  const present = classes.filter((entry) => entry.pixels);
  byId("areas").replaceChildren(
    line("th", ["Class", "Share", areas ? "Area" : "Pixels", "Confidence"]),
    ...present.map((entry) => line("td", cells(entry))),
  );
}

function showCurve({ curve, criterion, chosen }) {
  const points = curve.filter(([, value]) => value != null).sort(([a], [b]) => a - b);
  const [left, right, top, bottom] = [56, 388, 12, 146];
  const scale = (values, from, to) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5);
  };
  const values = points.map(([, value]) => value);
  const x = scale(points.map(([count]) => count), left + 10, right);
  const y = scale(values, bottom, top);
  const every = Math.ceil(points.length / 14);
  byId("curve").replaceChildren(
    ...[...new Set([Math.min(...values), Math.max(...values)])].filter(Number.isFinite).flatMap((value) => [
      drawn("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      drawn("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, rounded(value)),
    ]),
    drawn("polyline", { points: points.map(([count, value]) => `${x(count)},${y(value)}`).join(" ") }),
    ...points.flatMap(([count, value], at) => [
      drawn("circle", { cx: x(count), cy: y(value), r: count === chosen ? 5 : 2.5, class: count === chosen ? "chosen" : "" }),
      drawn("text", { x: x(count), y: 166, "text-anchor": "middle" }, at % every ? "" : count),
    ]),
  );
  byId("curve").toggleAttribute("hidden", !points.length);
  byId("criterion").textContent = points.length
    ? `By number of classes: ${criterion}. The fit kept ${chosen}.`
    : `The fit kept ${chosen} and weighed no other count.`;
}

function showDetails(row, sheet) {
  const facts = {
    Source: sheet.source,
    Size: sizeOf(row),
    "Pixel size": sheet.pixelSize && measured(sheet.pixelSize, 1),
    Bands: sheet.bands.join(", "),
    Method: sheet.method + (sheet.way ? ` (${sheet.way})` : "") + (row.model ? `, shared model ${row.model}` : ""),
    Novelty: percent(sheet.novelty),
    Scores: Object.entries(sheet.scores).filter(([, value]) => value != null)
      .map(([name, value]) => `${name}\u00a0${rounded(value)}`).join(" · "),
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  byId("details").replaceChildren(...known.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]));
}

// The next or the previous image with a result, in the table's order.
function neighbour(step) {
  const rows = view.rows.filter((row) => row.key);
  return rows[rows.indexOf(opened.row) + step];
}

function move(step) {
  const row = opened.row && neighbour(step);
  if (row) location.hash = row.key;
}

byId("layers").onchange = byId("opacity").oninput = byId("plane").oninput = () => opened.sheet && showLayers();
byId("previous").onclick = () => move(-1);
byId("next").onclick = () => move(1);
addEventListener("keydown", ({ key, target, altKey }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (step && !altKey && target.tagName !== "INPUT") move(step);
});
addEventListener("hashchange", route);
route();
