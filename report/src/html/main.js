// Puts the page together. If this fails or does not run, the terminal's text stays in view.

function warningsPart() {
  const { warnings } = data;
  if (!warnings.length) return null;
  const details = html(
    "details",
    { class: "warnings" },
    html("summary", {}, counted(warnings.length, "warning")),
    html("ul", {}, warnings.map((warning) => html("li", {}, warning))),
  );
  details.open = warnings.length <= 4;
  return details;
}

function dataPart(terminalText, isComplete) {
  // The other figures only describe drawings.
  const keys = [...data.tables.map((table) => table.key), "points", ...rowsOf("cuts").map((cut) => cut.table)];
  const shown = isComplete ? [] : [...new Set(keys)].filter((key) => tables.get(key)?.count > 0);
  const part = (key) =>
    folded(`${capitalised(headingOf(key))}: ${counted(tables.get(key).rows.length, "row")}`, () => [
      cutNote(key) && note(cutNote(key)),
      tableOf(key, { all: true, most: 100 }),
    ]);
  return section("All the figures", "", shown.map(part), folded("As the terminal shows it", () => terminalText));
}

function showPage() {
  const page = (pages.get(data.command) ?? plainPage)();
  const terminalText = document.getElementById("text");
  const content = html(
    "main",
    {},
    html("p", { class: "kicker" }, `collsim ${data.command}`),
    html("h1", { class: page.tone || "" }, page.answer),
    page.lead && html("p", { class: "lead" }, page.lead),
    warningsPart(),
    page.parts,
    dataPart(terminalText, page.isComplete),
    html(
      "footer",
      {},
      html("p", {}, `Made by collsim ${data.version}: `, html("code", {}, data.line)),
      folded(`Charts by Chart.js ${Chart.version}, under the MIT licence`, () => html("pre", {}, data.licence)),
    ),
  );
  document.querySelector("main").replaceWith(content);
  document.title = page.answer;
  drawPlots();
}

showPage();
