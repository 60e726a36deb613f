// What ranks do over a step, under its critical path.

const sliceColours = {
  compute: "#9db9dc",
  host: "#c9bfdf",
  transit: "#e8972c",
  wait: "#d1402f",
  critical: "#1c2430",
};

/** Slices, each with the `share` of its time that it fills. Bins have a letter from a to z. */
function slicesOfTimeline(total) {
  const slices = rowsOf("slices").map((slice) => ({ ...slice, share: 1 }));
  for (const { lane, kind, shares } of rowsOf("bins")) {
    const width = total / shares.length;
    for (let bin = 0; bin < shares.length; bin++) {
      const share = (shares.charCodeAt(bin) - "a".charCodeAt(0)) / 25;
      if (share > 0) slices.push({ lane, kind, start_us: bin * width, duration_us: width, share });
    }
  }
  return slices;
}

/** The top and the height of a slice's track, as parts of its lane. */
function trackOf({ lane, kind }) {
  if (lane < 0) return [0.05, 0.75];
  if (kind === "critical") return [0.02, 0.1];
  return kind === "transit" || kind === "wait" ? [0.5, 0.34] : [0.14, 0.34];
}

/**
 * Paints each track a pixel column at a time, with each kind as high as the share of the column
 * that it fills. A thousand thin slices then look no busier than they are.
 */
function paintSlices({ ctx, chartArea: area, scales: { x, y } }, tracks) {
  const columns = Math.floor(area.width);
  const scale = columns / (x.max - x.min);
  const laneHeight = y.getPixelForValue(1) - y.getPixelForValue(0);
  for (const kinds of tracks) {
    const [offset, part] = trackOf(kinds[0][0]);
    const height = part * laneHeight;
    const floor = y.getPixelForValue(kinds[0][0].lane + offset) + height;
    const used = new Float32Array(columns);
    for (const slices of kinds) {
      const shares = new Float32Array(columns);
      for (const { start_us: start, duration_us: length, share } of slices) {
        const from = Math.max((start - x.min) * scale, 0);
        const to = Math.min((start + length - x.min) * scale, columns);
        for (let c = Math.floor(from); c < to; c++)
          shares[c] += share * (Math.min(to, c + 1) - Math.max(from, c));
      }
      ctx.fillStyle = sliceColours[slices[0].kind];
      shares.forEach((wanted, c) => {
        const share = Math.min(wanted, 1 - used[c]);
        if (share <= 0) return;
        used[c] += share;
        ctx.fillRect(Math.round(area.left) + c, floor - height * used[c], 1, height * share);
      });
    }
  }
}

/** A drag zooms in, a double click zooms out, and the slice under the pointer is named. */
function followPointer(canvas, slices, total, readout) {
  const placeOf = (event) => {
    const { x, y } = Chart.getChart(canvas).scales;
    const time = Math.min(Math.max(x.getValueForPixel(event.offsetX), 0), total);
    return { time, lane: y.getValueForPixel(event.offsetY), pixel: event.offsetX };
  };
  const zoom = (min, max) => {
    const chart = Chart.getChart(canvas);
    Object.assign(chart.options.scales.x, { min, max });
    chart.update();
  };
  let anchor = null;
  canvas.addEventListener("mousedown", (event) => (anchor = placeOf(event)));
  canvas.addEventListener("mouseup", (event) => {
    const end = placeOf(event);
    if (anchor && Math.abs(end.pixel - anchor.pixel) > 5 && end.time !== anchor.time)
      zoom(Math.min(anchor.time, end.time), Math.max(anchor.time, end.time));
    anchor = null;
  });
  canvas.addEventListener("dblclick", () => zoom(0, total));
  canvas.addEventListener("mousemove", (event) => {
    const { time, lane } = placeOf(event);
    const isUnder = (slice) => {
      const [offset, part] = trackOf(slice);
      const [down, along] = [lane - slice.lane - offset, time - slice.start_us];
      return down >= 0 && down <= part && along >= 0 && along <= slice.duration_us;
    };
    const describe = ({ kind, what, duration_us: length, share }) =>
      what === undefined ? `${kind} ${percentTick(share)}` : `${what} (${kind}, ${duration(length)})`;
    readout.textContent = `At ${duration(time, 6)}: ${slices.filter(isUnder).map(describe).join("; ") || "idle"}`;
  });
}

function timelineSection(title) {
  const lanes = rowsOf("lanes");
  if (!lanes.length) return null;
  const total = rowsOf("span")[0].total_us;
  const slices = slicesOfTimeline(total);
  const tracks = grouped(slices, (slice) => `${slice.lane} ${trackOf(slice)[0]}`).map((track) =>
    grouped(track, (slice) => slice.kind),
  );
  const nameOf = (lane) => {
    if (lane < 0) return "critical path";
    const { rank, ranks_alike: alike } = lanes[lane];
    return `rank ${rank}${alike > 1 ? ` and ${whole(alike - 1)} alike` : ""}`;
  };
  const chart = figure("", 44 + (lanes.length > 12 ? 26 : 38) * (lanes.length + 1), {
    type: "scatter",
    data: { datasets: [] },
    options: {
      events: [],
      scales: {
        x: linearAxis("", (time) => duration(time, 7), { min: 0, max: total }),
        y: {
          reverse: true,
          min: -1,
          max: lanes.length,
          grid: { display: false },
          afterBuildTicks: (axis) => (axis.ticks = [-1, ...lanes.keys()].map((lane) => ({ value: lane + 0.45 }))),
          ticks: { callback: (value) => nameOf(Math.floor(value)), autoSkip: false, color: colours.ink },
        },
      },
    },
    plugins: [{ id: "slices", afterDraw: (drawn) => paintSlices(drawn, tracks) }],
  });
  const readout = note("Drag to zoom in, and double-click to zoom out.");
  followPointer(chart.querySelector("canvas"), slices, total, readout);
  const remarks = [
    "Each rank has its compute above its communication.",
    lanes[0].all_lanes > lanes.length &&
      `These are ${lanes.length} of ${whole(lanes[0].all_lanes)} kinds of rank, chosen by their part in the critical path.`,
    rowsOf("bins").length > 0 &&
      "There are too many operations to hold each, so a bar's height is its share of the time; --timeline writes them all.",
  ];
  const key = (kind, label, shape) =>
    slices.some((slice) => slice.kind === kind) && [label, sliceColours[kind], shape];
  const keys = legend([
    key("compute", "compute"),
    key("host", "host"),
    key("transit", "in transit"),
    key("wait", "waiting for other ranks"),
    key("critical", "on the critical path", "line"),
  ]);
  return section(title, remarks.filter(Boolean).join(" "), keys, chart, readout);
}
