// The report's data, and the parts of a page. Text only ever enters the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const fields = data.fields;
const tables = new Map([...data.tables, ...data.figures].map((table) => [table.key, table]));

/** A table's rows as objects; none if there is no such table. */
function rowsOf(key) {
  const { columns, rows } = tables.get(key) ?? { rows: [] };
  return rows.map((row) => Object.fromEntries(columns.map((column, c) => [column.key, row[c]])));
}

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => html("p", { class: "note" }, text);
const pair = (...figures) => html("div", { class: "pair" }, figures);
const section = (title, remark, ...parts) =>
  html("section", {}, html("h2", {}, title), remark && note(remark), parts);

/** Each entry is [value, label], or falsy to leave it out. */
function tiles(entries) {
  const tile = ([value, label]) =>
    html("div", { class: "tile" }, html("b", {}, value), html("span", { class: "note" }, label));
  return html("div", { class: "tiles" }, entries.filter(Boolean).map(tile));
}

/** Each entry is [label, colour, shape], or falsy to leave it out. */
function legend(entries) {
  const key = ([label, colour, shape = ""]) =>
    html("span", {}, html("i", { class: shape, style: `background: ${colour}` }), label);
  return html("div", { class: "legend" }, entries.filter(Boolean).map(key));
}

/** A folded part, which is built when it is first opened. */
function folded(title, build) {
  const details = html("details", {}, html("summary", {}, title));
  details.addEventListener("toggle", () => filled(details, {}, [build()]), { once: true });
  return details;
}

/** Shows one of several views, with a menu of them. */
function chooser(titles, build, first = 0) {
  const view = html("div", {}, build(first));
  if (titles.length < 2) return view;
  const options = titles.map((title) => html("option", {}, title));
  const menu = html("select", { "aria-label": "What to show" }, options);
  menu.selectedIndex = first;
  menu.addEventListener("change", () => {
    for (const canvas of view.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
    view.replaceChildren(html("div", {}, build(menu.selectedIndex)));
    drawPlots();
  });
  return [menu, view];
}

/** Rows under columns of {key, heading, style}. A click on a heading sorts them. */
function grid(columns, rows, { most = 30, tone = () => "", shade = () => "" } = {}) {
  columns = columns.filter(({ key }) => rows.some((row) => (row[key] ?? "") !== ""));
  const sides = columns.map(({ key }) =>
    rows.some((row) => typeof row[key] === "string") ? "words" : "",
  );
  const cell = (row) => (column, c) => {
    const text = cellText(row[column.key], column);
    const kind = `${sides[c]}${text.length > 50 ? " long" : ""}`;
    return html("td", { class: kind, style: shade(row[column.key]) }, text);
  };
  const body = html("tbody", {});
  const more = html("button", {});
  const show = () => {
    const line = (row) => html("tr", { class: tone(row) || "" }, columns.map(cell(row)));
    body.replaceChildren(...rows.slice(0, most).map(line));
    more.textContent = `Show more of the ${counted(rows.length, "row")}`;
    more.hidden = rows.length <= most;
  };
  more.addEventListener("click", () => {
    most += 500;
    show();
  });
  const heading = ({ key, heading: text }, c) => {
    const element = html("th", { class: sides[c] }, text ?? headingOf(key));
    let order = sides[c] ? -1 : 1;
    element.addEventListener("click", () => {
      order = -order;
      rows = [...rows].sort((a, b) => order * ((a[key] > b[key]) - (a[key] < b[key])));
      show();
    });
    return element;
  };
  show();
  const table = html("table", {}, html("thead", {}, html("tr", {}, columns.map(heading))), body);
  return [html("div", { class: "rows" }, table), more];
}

/** A table of the report: the columns that a terminal shows, or with `all`, every one. */
function tableOf(key, { all = false, rows = rowsOf(key), ...options } = {}) {
  const { columns } = tables.get(key);
  const shown = all || !columns.some((one) => one.heading);
  const columnOf = ({ key: name, heading, style }) => ({
    key: name,
    heading: shown ? undefined : heading.replace(/, (us|GB\/s)$| \(us\)$/, ""),
    style: heading ? style : undefined,
  });
  return grid(columns.filter((one) => shown || one.heading).map(columnOf), rows, options);
}

/** Says so if the page holds only some of a table's rows. */
function cutNote(key) {
  const { rows, count } = tables.get(key);
  const cut = rowsOf("cuts").find((one) => one.table === key);
  if (!cut && rows.length === count) return "";
  const which = cut
    ? `${whole(rows.length)} of ${whole(cut.count)} rows with the highest ${headingOf(cut.by)}`
    : `first ${whole(rows.length)} of ${whole(count)} rows`;
  return `This page holds the ${which}; --json has the rest.`;
}
