// Axes, series and shading on top of Chart.js.

const colours = {
  ink: "#1c2430",
  quiet: "#5b6676",
  faint: "#aab3c0",
  rule: "#e9ecf0",
  model: "#2166c4",
  range: "rgba(33, 102, 196, 0.16)",
  good: "#1b8f5a",
  tie: "rgba(27, 143, 90, 0.13)",
  bad: "#d1402f",
  warm: "#e8972c",
};

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: colours.quiet });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.borderColor = colours.rule;
Chart.defaults.plugins.legend.display = false;

/** A chart takes its size from the page, so it is drawn once it is in it. */
const undrawn = [];

function drawPlots() {
  for (const [canvas, config] of undrawn.splice(0)) new Chart(canvas, config);
}

function figure(caption, height, config) {
  const canvas = html("canvas", { role: "img", "aria-label": caption || "Chart" });
  undrawn.push([canvas, config]);
  const frame = html("div", { class: "plot", style: `height: ${height}px` }, canvas);
  return html("figure", {}, caption && html("figcaption", {}, caption), frame);
}

const titled = (text) => ({ display: Boolean(text), text });

const linearAxis = (title, format = significant, more = {}) => ({
  type: "linear",
  title: titled(title),
  ticks: { callback: (value) => format(value), maxTicksLimit: 7, includeBounds: false },
  ...more,
});

/** Ticks at powers of two that suit the width. A series on it gives sizes in bytes. */
function sizeAxis(sizes) {
  const octaves = sizes.map(Math.log2);
  const [least, most] = [Math.min(...octaves) - 0.5, Math.max(...octaves) + 0.5];
  return {
    type: "logarithmic",
    min: 2 ** least,
    max: 2 ** most,
    ticks: { callback: (bytes) => size(bytes), maxRotation: 0, autoSkip: false },
    afterBuildTicks(axis) {
      const step = [1, 2, 5, 10].find((one) => (most - least) / one <= axis.chart.width / 75) ?? 20;
      axis.ticks = [];
      for (let octave = Math.ceil(least / step) * step; octave <= most; octave += step)
        axis.ticks.push({ value: 2 ** octave });
    },
  };
}

function timeAxis(title, times) {
  const positive = times.filter((time) => time > 0);
  const [min, max] = [Math.min(...positive, 1e12) / 1.3, Math.max(...positive, 1e-3) * 1.3];
  const steps = max / min > 300 ? [1] : max / min > 5 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 6, 8];
  const ticks = [];
  for (let decade = 1e-3; decade < max; decade *= 10)
    ticks.push(...steps.map((step) => step * decade).filter((time) => time >= min && time <= max));
  return {
    type: "logarithmic",
    title: titled(title),
    min,
    max,
    ticks: { callback: (time) => duration(time), maxRotation: 0 },
    afterBuildTicks: (axis) => (axis.ticks = ticks.map((value) => ({ value }))),
  };
}

function pointsOf(rows, y, x = (row) => row.size_bytes) {
  const points = rows.map((row) => ({ x: x(row), y: y(row), row }));
  return points.filter((point) => Number.isFinite(point.x) && Number.isFinite(point.y));
}

const line = (points, colour, more = {}) => ({
  data: points,
  showLine: true,
  borderColor: colour,
  backgroundColor: colour,
  borderWidth: 2,
  pointRadius: points.length === 1 ? 4 : 0,
  pointHitRadius: 8,
  ...more,
});

/** `colourOf` is a colour, or gives one for a row. */
function dots(points, colourOf) {
  const colour = typeof colourOf === "string" ? colourOf : points.map(({ row }) => colourOf(row));
  const pointRadius = points.length > 300 ? 2 : 3.2;
  return { data: points, backgroundColor: colour, borderWidth: 0, pointRadius, pointHitRadius: 6 };
}

/** Shades between two series. */
function band(rows, low, high, colour = colours.range) {
  const edge = { showLine: true, borderWidth: 0, pointRadius: 0, pointHitRadius: 0, isEdge: true };
  if (rows.length === 1) {
    const ends = [...pointsOf(rows, low), ...pointsOf(rows, high)];
    return [{ ...edge, data: ends, borderWidth: 14, borderColor: colour }];
  }
  return [
    { ...edge, data: pointsOf(rows, low), fill: "+1", backgroundColor: colour },
    { ...edge, data: pointsOf(rows, high) },
  ];
}

/** Runs of rows, sorted by size, that have the same label. */
function regimesOf(rows, labelOf) {
  const regimes = [];
  for (const row of rows) {
    if (regimes.at(-1)?.label !== labelOf(row)) regimes.push({ label: labelOf(row), first: row });
    regimes.at(-1).last = row;
  }
  return regimes;
}

/** Names each regime above the plot, and rules a line where it gives way to the next. */
const regimeMarks = (regimes) => ({
  id: "regimes",
  beforeDatasetsDraw({ ctx, chartArea: area, scales }) {
    const borderAfter = (i) =>
      scales.x.getPixelForValue(Math.sqrt(regimes[i].last.size_bytes * regimes[i + 1].first.size_bytes));
    ctx.save();
    ctx.font = `11px ${Chart.defaults.font.family}`;
    ctx.textAlign = "center";
    regimes.forEach(({ label }, i) => {
      const left = i === 0 ? area.left : borderAfter(i - 1);
      const right = i + 1 === regimes.length ? area.right : borderAfter(i);
      ctx.fillStyle = i % 2 ? "#dde3eb" : "#eef1f5";
      ctx.fillRect(left, area.top - 30, right - left, 28);
      ctx.fillStyle = colours.faint;
      if (i > 0) ctx.fillRect(left - 0.5, area.top - 30, 1, area.height + 30);
      ctx.fillStyle = colours.ink;
      const fits = (text, squeeze = 1) => ctx.measureText(text).width * squeeze < right - left - 3;
      const words = fits(label) ? [label] : label.split(" ", 2);
      if (!words.every((word) => fits(word, 0.7))) return;
      words.forEach((word, w) => {
        const y = area.top - 6 - 6 * words.length + 12 * w;
        ctx.fillText(word, (left + right) / 2, y, right - left - 3);
      });
    });
    ctx.restore();
  },
});

const zeroRule = {
  id: "zero",
  beforeDatasetsDraw({ ctx, chartArea: area, scales }) {
    ctx.fillStyle = colours.quiet;
    ctx.fillRect(area.left, scales.y.getPixelForValue(0) - 0.5, area.width, 1);
  },
};

/** Series on two axes. `tip` gives the lines of a row's tooltip. */
function plot(caption, { x, y, series, tip, regimes = [], height = 280, hasZero = false }) {
  const isMarked = regimes.some(({ label }) => label);
  const tooltip = {
    displayColors: false,
    filter: (item) => !item.dataset.isEdge,
    callbacks: { title: () => "", label: (item) => tip(item.raw.row).filter(Boolean) },
  };
  return figure(caption, height, {
    type: "scatter",
    data: { datasets: series.flat().filter(Boolean) },
    options: {
      scales: { x, y: { ...y, afterFit: (axis) => (axis.width = Math.max(axis.width, 62)) } },
      layout: { padding: { top: isMarked ? 34 : 8 } },
      interaction: { mode: "nearest", intersect: false },
      plugins: { tooltip },
    },
    plugins: [isMarked && regimeMarks(regimes), hasZero && zeroRule].filter(Boolean),
  });
}

/**
 * A horizontal bar for each row, with `text` at its end. `parts` are stacked, and each has a
 * `value` and a `colour` for a row. `zone` shades a range of values.
 */
function bars(caption, rows, { label, parts, text, format, zone, max }) {
  const sumOf = (row) => parts.reduce((sum, part) => sum + part.value(row), 0);
  const marks = {
    id: "marks",
    beforeDatasetsDraw({ ctx, chartArea: area, scales: { x } }) {
      if (!zone) return;
      const [left, right] = zone.map((value) => Math.min(x.getPixelForValue(value), area.right));
      ctx.fillStyle = colours.tie;
      ctx.fillRect(left, area.top, Math.max(right - left, 1), area.height);
    },
    afterDatasetsDraw({ ctx, scales: { x, y } }) {
      ctx.save();
      ctx.font = `12px ${Chart.defaults.font.family}`;
      ctx.fillStyle = colours.ink;
      ctx.textBaseline = "middle";
      rows.forEach((row, r) => {
        const end = x.getPixelForValue(Math.max(sumOf(row), 0));
        ctx.fillText(text(row), end + 6, y.getPixelForValue(r));
      });
      ctx.restore();
    },
  };
  const longest = Math.max(...rows.map((row) => text(row).length));
  const datasetOf = ({ value, colour }) => ({
    data: rows.map(value),
    backgroundColor: rows.map(colour),
    barThickness: 15,
  });
  return figure(caption, 40 + 25 * rows.length, {
    type: "bar",
    data: { labels: rows.map((row) => shortened(label(row), 72)), datasets: parts.map(datasetOf) },
    options: {
      indexAxis: "y",
      events: [],
      layout: { padding: { right: 10 + 6.6 * longest } },
      scales: {
        x: linearAxis("", format, { stacked: true, max }),
        y: { stacked: true, grid: { display: false }, ticks: { autoSkip: false, color: colours.ink } },
      },
    },
    plugins: [marks],
  });
}
