// Building blocks. Names and messages enter the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

function drawn(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function coloured(className, colour, style = {}) {
  const node = element("span", { className });
  Object.assign(node.style, { background: colour }, style);
  return node;
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (value) => value.toLocaleString("en");
const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const titleOf = ({ number, name }) => (name === `class ${number}` ? name : `${number} · ${name}`);
const sizeOf = (row) => `${row.width} × ${row.height}${row.planes > 1 ? ` × ${row.planes}` : ""}`;

// A length (power 1) or an area (power 2) in the unit that suits `reference`.
function measured(value, power, reference = value) {
  const units = [["km", 1e3], ["m", 1], ["mm", 1e-3], ["µm", 1e-6], ["nm", 1e-9]];
  const [unit, size] = units.find(([, size]) => reference >= size ** power / 10) ?? units.at(-1);
  return `${rounded(value / size ** power)} ${unit}${power === 2 ? "²" : ""}`;
}
