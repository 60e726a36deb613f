// Time and bandwidth against size.

// In small letters, LL reads as a Roman two.
const wayOf = (row) =>
  [row.algorithm, row.protocol?.replace(/^ll/, "LL")].filter((word) => word && word !== "none").join(" ");
const bySize = (rows) => rows.filter((row) => row.size_bytes > 0).sort((a, b) => a.size_bytes - b.size_bytes);
const sizesOf = (rows) => sizeAxis(rows.map((row) => row.size_bytes));
const bandwidthAxis = () => linearAxis("", significant, { beginAtZero: true });
const has = (rows, key) => rows.some((row) => typeof row[key] === "number");
const pointColour = (row) =>
  row.in_range === false ? colours.bad : row.held_back ? colours.warm : colours.ink;

function pointTip(row) {
  return [
    `${row.collective} of ${size(row.size_bytes)} on ${counted(row.ranks, "rank")}`,
    `measured ${duration(row.measured_us)}`,
    row.predicted_us && `predicted ${duration(row.predicted_us)} (${signed(row.deviation)})`,
    row.low_us && `range ${duration(row.low_us)} to ${duration(row.high_us)}`,
    wayOf(row),
    row.bottleneck && `limit: ${row.bottleneck}`,
  ];
}

function pointLegend(rows, isCurve) {
  return legend([
    ["measured", colours.ink, "dot"],
    rows.some((row) => row.in_range === false) && ["measured, outside its range", colours.bad, "dot"],
    rows.some((row) => row.held_back) && ["held back from the fit", colours.warm, "dot"],
    isCurve && has(rows, "p10_us") && ["10% to 90% of the runs", colours.faint],
    isCurve && has(rows, "predicted_us") && ["predicted", colours.model, "line"],
    isCurve && has(rows, "low_us") && ["range, for nine healthy clusters in ten", colours.range],
    isCurve && has(rows, "before_us") && ["predicted before the fit", colours.faint, "line"],
  ]);
}

function residualPlot(rows, { isCurve, height = 190 }) {
  const edge = (key) => (row) => row.predicted_us / row[key] - 1;
  return plot("Predicted time against measured: above zero, the cluster was faster", {
    x: sizesOf(rows),
    y: linearAxis("", signedTick, { suggestedMin: -0.1, suggestedMax: 0.1, grace: "5%" }),
    series: [
      dots(pointsOf(rows, (row) => row.deviation), pointColour),
      isCurve && has(rows, "low_us") && band(rows, edge("high_us"), edge("low_us")),
    ],
    tip: pointTip,
    hasZero: true,
    height,
  });
}

/** One run: its bandwidth and its time beside the prediction, and the residuals. */
function runFigures(points) {
  const rows = bySize(points);
  if (!rows.length) return [];
  const seriesIn = (convert) => {
    const of = (key) => (row) => (row[key] > 0 ? convert(row, row[key]) : null);
    return [
      dots(pointsOf(rows, of("measured_us")), pointColour),
      line(pointsOf(rows, of("predicted_us")), colours.model),
      line(pointsOf(rows, of("before_us")), colours.faint, { borderDash: [5, 4], borderWidth: 1.5 }),
      has(rows, "low_us") && band(rows, of("low_us"), of("high_us")),
      has(rows, "p10_us") && band(rows, of("p10_us"), of("p90_us"), colours.faint),
    ];
  };
  const busOf = (row) => row.measured_busbw_GBps ?? row.busbw_GBps;
  const isBus = busOf(rows[0]) > 0;
  const bandwidth = (row, time) =>
    isBus ? (busOf(row) * row.measured_us) / time : row.size_bytes / time / 1e3;
  const times = rows.flatMap((row) => [row.measured_us, row.predicted_us, row.low_us, row.high_us]);
  const shared = { tip: pointTip, regimes: regimesOf(rows, wayOf) };
  return [
    pointLegend(rows, true),
    pair(
      plot(`${isBus ? "Bus" : "Algorithm"} bandwidth, GB/s`, {
        ...shared,
        x: sizesOf(rows),
        y: bandwidthAxis(),
        series: seriesIn(bandwidth),
      }),
      plot("Time", {
        ...shared,
        x: sizesOf(rows),
        y: timeAxis("", times),
        series: seriesIn((row, time) => time),
      }),
    ),
    has(rows, "deviation") && residualPlot(rows, { isCurve: true }),
  ];
}

/** Calls of all kinds together, which make no curve. */
function scatterFigures(points) {
  const rows = bySize(points.filter((row) => typeof row.deviation === "number"));
  if (!rows.length) return [];
  const times = rows.flatMap((row) => [row.measured_us, row.predicted_us]);
  const { min, max } = timeAxis("", times);
  const diagonal = [min, max].map((time) => ({ x: time, y: time }));
  return [
    pointLegend(rows, false),
    pair(
      plot("Predicted and measured time: on the line, they agree", {
        x: timeAxis("measured", times),
        y: timeAxis("predicted", times),
        series: [
          dots(pointsOf(rows, (row) => row.predicted_us, (row) => row.measured_us), pointColour),
          line(diagonal, colours.faint, { borderWidth: 1, isEdge: true }),
        ],
        tip: pointTip,
      }),
      residualPlot(rows, { isCurve: false, height: 280 }),
    ),
  ];
}

/** The comparison's points, run by run. */
function runsOf(points) {
  const series = rowsOf("series");
  const sharesTitle = (one) => series.some((other) => other !== one && other.title === one.title);
  let next = 0;
  const runs = series.map((one) => ({
    title: one.title + (sharesTitle(one) ? ` (${one.file.split("/").pop()})` : ""),
    rows: points.slice(next, (next += one.points)),
  }));
  return runs.filter((run) => run.rows.length);
}

/** A section for each of a few runs. Of many: all points at once, and a menu with the worst first. */
function runSections(runs, build = runFigures, badness = (row) => Math.abs(row.deviation)) {
  if (runs.length <= 3) return runs.map((run) => section(run.title, "", build(run.rows)));
  const meanOf = (run) => run.rows.reduce((sum, row) => sum + badness(row), 0) / run.rows.length;
  const order = [...runs].sort((a, b) => meanOf(b) - meanOf(a));
  const all = scatterFigures(runs.flatMap((run) => run.rows));
  return [
    all.length > 0 && section(`All ${counted(runs.length, "run")}`, "", all),
    section(
      "Run by run",
      "The menu starts with the run that is furthest off.",
      chooser(order.map((run) => run.title), (i) => build(order[i].rows)),
    ),
  ];
}

/** A prediction alone. */
function predictionFigures(rows) {
  const tip = (row) => [
    `${size(row.size_bytes)}: ${duration(row.time_us)}, ${rate(row.busbw_GBps)}`,
    `range ${duration(row.low_us)} to ${duration(row.high_us)}`,
    `${wayOf(row)}, ${counted(row.channels, "channel")}`,
    `limit: ${row.bottleneck}`,
  ];
  const curve = (caption, y, convert) => {
    const of = (key) => (row) => convert(row, row[key]);
    const series = [
      line(pointsOf(rows, of("time_us")), colours.model, { pointRadius: rows.length > 60 ? 0 : 2 }),
      band(rows, of("low_us"), of("high_us")),
    ];
    return plot(caption, { x: sizesOf(rows), y, series, tip, regimes: regimesOf(rows, wayOf) });
  };
  const times = rows.flatMap((row) => [row.low_us, row.high_us]);
  return [
    legend([
      ["predicted", colours.model, "line"],
      ["range, for nine healthy clusters in ten", colours.range],
    ]),
    pair(
      curve("Bus bandwidth, GB/s", bandwidthAxis(), (row, time) => (row.busbw_GBps * row.time_us) / time),
      curve("Time", timeAxis("", times), (row, time) => time),
    ),
  ];
}

/** Two times for each size as bandwidths, and the fraction by which they differ. */
function contrastFigures(rows, { before, after, change, margin, colourOf, tip, regimes = [[], []] }) {
  const bandwidth = ({ key }) => pointsOf(rows, (row) => row.size_bytes / row[key] / 1e3);
  return pair(
    plot("Algorithm bandwidth, GB/s", {
      x: sizesOf(rows),
      y: bandwidthAxis(),
      series: [
        line(bandwidth(before), colours.quiet, { borderDash: [5, 4], borderWidth: 1.5 }),
        line(bandwidth(after), colours.model),
      ],
      regimes: regimes[0],
      tip,
    }),
    plot(change.caption, {
      x: sizesOf(rows),
      y: linearAxis("", signedTick, { beginAtZero: true, grace: "5%" }),
      series: [dots(pointsOf(rows, (row) => row[change.key]), colourOf), band(rows, () => 0, margin)],
      regimes: regimes[1],
      hasZero: true,
      tip,
    }),
  );
}

function changeFigures(points) {
  const rows = bySize(points);
  if (!rows.length) return [];
  return [
    legend([
      ["old", colours.quiet, "line"],
      ["new", colours.model, "line"],
      ["tolerance", colours.range],
      ["regression", colours.bad, "dot"],
    ]),
    contrastFigures(rows, {
      before: { key: "old_us" },
      after: { key: "new_us" },
      change: { key: "change", caption: "Change in time" },
      margin: (row) => row.tolerance,
      colourOf: (row) => (row.regressed ? colours.bad : colours.ink),
      tip: (row) => [
        `${size(row.size_bytes)}: ${signed(row.change)}`,
        `${duration(row.old_us)} to ${duration(row.new_us)}`,
      ],
    }),
  ];
}

function tuningFigures(points) {
  const rows = bySize(points);
  if (!rows.length) return [];
  const usualWay = (row) => wayOf({ algorithm: row.library_algorithm, protocol: row.library_protocol });
  return [
    legend([
      ["the library's pick, named on the left", colours.quiet, "line"],
      ["the best, named on the right", colours.model, "line"],
      ["too close to tell", colours.range],
      ["worth changing", colours.good, "dot"],
    ]),
    contrastFigures(rows, {
      before: { key: "library_time_us" },
      after: { key: "time_us" },
      change: { key: "gain", caption: "Gain from the best way" },
      margin: (row) => row.margin,
      colourOf: (row) => (row.recommended ? colours.good : colours.ink),
      regimes: [regimesOf(rows, usualWay), regimesOf(rows, wayOf)],
      tip: (row) => [
        `${size(row.size_bytes)}: ${signed(row.gain)}`,
        `library: ${usualWay(row)}, ${duration(row.library_time_us)}`,
        `best: ${wayOf(row)}, ${counted(row.channels, "channel")}, ${duration(row.time_us)}`,
      ],
    }),
  ];
}
