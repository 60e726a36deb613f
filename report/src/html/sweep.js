// A sweep's ranking.

/** The cases of a sweep, each with a row for each design, the fastest first. */
function casesOfSweep() {
  const { columns, rows: cells } = tables.get("results");
  // The varied keys are the user's, and follow the place. Those of designs have headings.
  const axes = columns.slice(1, columns.findIndex((column) => column.key === "size_bytes"));
  const nameOf = (row, isOfDesign) =>
    axes
      .map((axis, a) => Boolean(axis.heading) === isOfDesign && `${axis.heading || axis.key}=${row[a + 1]}`)
      .filter(Boolean)
      .join(", ");
  const rows = rowsOf("results").map((row, r) => ({
    ...row,
    design: nameOf(cells[r], true) || "the design",
    case: [row.size_bytes === null ? "the step" : size(row.size_bytes), nameOf(cells[r], false)]
      .filter(Boolean)
      .join(", "),
  }));
  return grouped(rows, (row) => row.case);
}

const standingColour = (row) => (row.best_rank === 1 ? colours.good : colours.faint);

function costFigure(rows) {
  const frontier = rows.filter((row) => row.on_frontier).sort((a, b) => a.cost - b.cost);
  const pointsFor = (some) => pointsOf(some, (row) => row.time_us, (row) => row.cost);
  const compact = (cost) => cost.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 4 });
  return plot("Time against cost: the line joins the designs that no cheaper one matches", {
    x: linearAxis("cost", compact, { grace: "5%" }),
    y: linearAxis("", duration, { beginAtZero: true, grace: "5%" }),
    series: [
      { ...dots(pointsFor(rows), standingColour), pointRadius: 5 },
      line(pointsFor(frontier), colours.model, { borderWidth: 1.5, pointRadius: 0 }),
    ],
    tip: (row) => [row.design, `${duration(row.time_us)}, at a cost of ${whole(row.cost)}`],
  });
}

function rankingFigures(designs) {
  const most = 40;
  const ran = designs.filter((row) => row.time_us !== null);
  const failures = grouped(designs.filter((row) => row.error), (row) => row.error).map((alike) =>
    note(`${alike[0].design}${alike.length > 1 ? ` and ${alike.length - 1} more` : ""} cannot run: ${alike[0].error}`),
  );
  if (!ran.length) return failures;
  const { time_us: best, margin } = ran[0];
  const standing = (row) => {
    if (row.tied) return ", tied for first";
    return row === ran[0] ? "" : `, ${signed(row.slowdown)}`;
  };
  return [
    legend([
      ["the fastest, or tied with it", colours.good],
      ["clearly slower", colours.faint],
      [`within ${percent(margin)} of the fastest: too close to tell apart`, colours.tie],
    ]),
    bars(ran.length > most ? `The fastest ${most} of ${whole(ran.length)}` : "", ran.slice(0, most), {
      label: (row) => row.design,
      parts: [{ value: (row) => row.time_us, colour: standingColour }],
      text: (row) => duration(row.time_us) + standing(row),
      format: duration,
      zone: [best, best * (1 + margin)],
    }),
    failures,
    has(ran, "cost") && costFigure(ran),
    tableOf("results", { rows: ran, most: 12, tone: (row) => row.best_rank === 1 && "good" }),
  ];
}

/** How far behind the fastest each design is, in each case. */
function slowdownGrid(cases) {
  const shown = cases.slice(0, 16);
  const designs = new Map();
  shown.forEach((rows, c) => {
    for (const row of rows) {
      if (!designs.has(row.design)) designs.set(row.design, { design: row.design, worst: 0 });
      const entry = designs.get(row.design);
      entry[`case ${c}`] = row.slowdown;
      entry.worst = Math.max(entry.worst, row.slowdown ?? Infinity);
    }
  });
  const columns = shown.map((rows, c) => ({ key: `case ${c}`, heading: rows[0].case, style: "signed" }));
  const shade = (value) =>
    typeof value === "number" ? `background: rgba(232, 151, 44, ${0.7 * Math.min(value, 1)})` : "";
  const rows = [...designs.values()].sort((a, b) => a.worst - b.worst || 0);
  const some = shown.length < cases.length ? `, in the first ${shown.length} cases` : "";
  const remark = `Time behind the fastest design${some}. A dash is a design that cannot run.`;
  return section("Case by case", remark, grid([{ key: "design" }, ...columns], rows, { shade }));
}

function sweepPage() {
  const cases = casesOfSweep();
  const [answer, ...rest] = fields.answer.split(/(?<=\.) (?=[A-Z])/);
  return {
    answer,
    lead: rest.join(" "),
    parts: [
      cases.length > 1 && slowdownGrid(cases),
      section(
        cases.length > 1 ? "Ranking" : `Ranking on ${cases[0][0].case}`,
        cutNote("results"),
        chooser(cases.map((rows) => rows[0].case), (c) => rankingFigures(cases[c]), cases.length - 1),
      ),
      rowsOf("effects").length > 0 &&
        section("What each value does to the time", "All else equal.", tableOf("effects")),
    ],
  };
}
