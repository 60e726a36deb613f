// A node's devices and links, and how busy the cluster's links are.

const linkKinds = new Map([
  ["nvlink", ["NVLink", "#1b8f5a"]],
  ["hccs", ["HCCS", "#1b8f5a"]],
  ["xgmi", ["xGMI", "#1b8f5a"]],
  ["c2c", ["C2C", "#8a5cc2"]],
  ["pcie", ["PCIe", "#7b8696"]],
  ["cpu", ["between CPUs", "#e8972c"]],
  ["onchip", ["on the chip", "#aab3c0"]],
  ["network", ["NIC ports", "#2166c4"]],
  ["fabric", ["between switches", "#2166c4"]],
]);
const linkName = (kind) => linkKinds.get(kind)?.[0] ?? kind;
const idleColour = "#dfe3e9";
const loadColour = (share) =>
  share > 0 ? `hsl(${48 - 48 * Math.min(share, 1)}, 85%, ${74 - 36 * Math.min(share, 1)}%)` : idleColour;

/** Rows from the fabric down, each device above the GPUs that it is nearest to. */
function layOut(devices, edges, width) {
  const byId = new Map(devices.map((device) => [device.id, device]));
  const neighbours = new Map(devices.map((device) => [device, []]));
  for (const edge of edges.filter((one) => one.from >= 0 && one.to >= 0)) {
    neighbours.get(byId.get(edge.from)).push(byId.get(edge.to));
    neighbours.get(byId.get(edge.to)).push(byId.get(edge.from));
  }
  const rowOfKind = { nic: 0, adapter: 1, cpu: 2, gpu: 20, nvswitch: 21 };
  let reached = devices.filter((device) => device.kind === "gpu");
  reached.forEach((gpu, g) => (gpu.x = (width * (g + 0.5)) / reached.length));
  for (let hops = 0; reached.length; hops++) {
    for (const device of reached) device.row = rowOfKind[device.kind] ?? Math.max(20 - hops, 3);
    reached = [...new Set(reached.flatMap((one) => neighbours.get(one)))].filter((one) => !("row" in one));
    for (const device of reached) {
      const placed = neighbours.get(device).filter((one) => "row" in one);
      device.x = placed.reduce((sum, one) => sum + one.x, 0) / placed.length;
    }
  }
  const placed = devices.filter((device) => "row" in device);
  const rows = grouped(placed.sort((a, b) => a.row - b.row || a.x - b.x), (device) => device.row);
  rows.forEach((row, r) => {
    const pitch = Math.min(row[0].kind === "nic" ? 64 : 96, width / row.length);
    // Devices that would overlap spread out around their common centre.
    for (let pass = 0; pass < 200; pass++) {
      row.forEach((device, d) => {
        const overlap = d > 0 ? row[d - 1].x + pitch - device.x : 0;
        if (overlap > 0) [row[d - 1].x, device.x] = [row[d - 1].x - overlap / 2, device.x + overlap / 2];
        device.x = Math.min(Math.max(device.x, pitch * (d + 0.5)), width - pitch * (row.length - d - 0.5));
      });
    }
    for (const device of row) Object.assign(device, { level: r, width: pitch - 6 });
  });
  return { placed, byId, levels: rows.length };
}

function deviceBox(device) {
  const fill = { gpu: "#dcebfb", nvswitch: "#e3f3ea" }[device.kind] ?? "#f5f7f9";
  const { x, y, width } = device;
  const name = shortened(device.name, Math.floor(width / 5.8));
  return svg(
    "g",
    {},
    svg("title", {}, [device.name, device.kind, device.model].filter(Boolean).join(", ")),
    svg("rect", { x: x - width / 2, y: y - 12, width, height: 24, rx: 4, fill, stroke: colours.faint }),
    width > 20 && svg("text", { x, y: y + 4, "text-anchor": "middle", fill: colours.ink }, name),
  );
}

/** With `total`, a link's colour is the share of that time for which it is busy; else its kind. */
function nodeDrawing(devices, edges, total) {
  const width = 1056;
  const { placed, byId, levels } = layOut(devices, edges, width);
  const hasFabric = edges.some((edge) => edge.from < 0 || edge.to < 0);
  for (const device of placed) device.y = (hasFabric ? 76 : 16) + 62 * device.level;
  const fastest = Math.max(...edges.map((edge) => edge.bandwidth_GBps));
  let height = (hasFabric ? 92 : 32) + 62 * (levels - 1);
  const wire = (edge) => {
    const near = byId.get(Math.max(edge.from, edge.to));
    const far = byId.get(Math.min(edge.from, edge.to)) ?? { x: near.x, y: 14, name: "the fabric" };
    if (near.y === undefined || far.y === undefined) return null;
    const sag = near.y === far.y && near.kind === "gpu" ? 50 + Math.abs(near.x - far.x) / 5 : 0;
    height = Math.max(height, near.y + sag / 2 + 6);
    const bend = `${(near.x + far.x) / 2} ${(near.y + far.y) / 2 + sag}`;
    const busy = total ? `, busy ${percent(edge.busy_us / total)} of the time` : "";
    const look = {
      d: `M ${near.x} ${near.y} Q ${bend} ${far.x} ${far.y}`,
      fill: "none",
      stroke: total ? loadColour(edge.busy_us / total) : (linkKinds.get(edge.kind)?.[1] ?? colours.faint),
      "stroke-width": 1 + (edges.length > 100 ? 1 : 4) * Math.sqrt(edge.bandwidth_GBps / fastest),
    };
    const tip = `${near.name} to ${far.name}: ${linkName(edge.kind)}, ${rate(edge.bandwidth_GBps)}${busy}`;
    return svg("path", look, svg("title", {}, tip));
  };
  const wires = [...edges].sort((a, b) => a.busy_us - b.busy_us).map(wire);
  const fabric = `Fabric: ${rowsOf("fabric")[0].description}`;
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": devices[0].node },
    wires,
    hasFabric && [
      svg("rect", { x: 1, y: 1, width: width - 2, height: 26, rx: 4, fill: "#eef1f5", stroke: colours.faint }),
      svg("text", { x: width / 2, y: 18, "text-anchor": "middle", fill: colours.ink }, fabric),
    ],
    placed.map(deviceBox),
  );
}

function nodeSections() {
  return grouped(rowsOf("devices"), (device) => device.node).map((devices) => {
    const edges = rowsOf("edges").filter((edge) => edge.node === devices[0].node);
    const keys = grouped(edges, (edge) => edge.kind).map((alike) => {
      const rates = [...new Set(alike.map((edge) => edge.bandwidth_GBps))].sort((a, b) => a - b);
      const label = `${linkName(alike[0].kind)}: ${rates.map((one) => significant(one)).join(", ")} GB/s`;
      return [label, linkKinds.get(alike[0].kind)?.[1] ?? colours.faint];
    });
    const remark = "Rates are each way. Parallel links are drawn as one, and so are the NVSwitches.";
    return section(devices[0].node, remark, legend(keys), html("figure", {}, nodeDrawing(devices, edges)));
  });
}

/** Every NIC's port by node and rail, and the links between switches in their order. */
function loadMap(total) {
  const cells = rowsOf("load_map");
  if (!cells.some((cell) => cell.busy_us > 0)) return null;
  const [width, margin] = [1056, 104];
  const rails = grouped(cells.filter((cell) => cell.rail >= 0), (cell) => cell.rail);
  const between = cells.filter((cell) => cell.rail < 0);
  const nodes = [...new Set(rails.flat().map((cell) => cell.column))].sort((a, b) => a - b);
  const pitch = Math.min(15, 240 / rails.length);
  const label = (x, y, text, anchor = "end") =>
    svg("text", { x, y, "text-anchor": anchor, fill: colours.quiet }, text);
  const strip = (row, y, columns, name) => {
    const step = (width - margin) / columns.length;
    const box = (cell) =>
      svg(
        "rect",
        {
          x: margin + step * columns.indexOf(cell.column),
          y,
          width: step - 1,
          height: pitch - 1,
          fill: loadColour(cell.busy_us / total),
        },
        svg("title", {}, `${cell.link}: busy ${percent(cell.busy_us / total)} of the time`),
      );
    return [pitch >= 11 && label(margin - 8, y + 11, name), row.map(box)];
  };
  const hasSwitches = between.some((cell) => cell.busy_us > 0);
  const top = hasSwitches ? 26 : 0;
  const bottom = top + pitch * rails.length;
  const every = Math.ceil(nodes.length / 8);
  const nodeLabel = (node, n) =>
    n % every === 0 && label(margin + ((width - margin) * n) / nodes.length, bottom + 13, `node ${node}`, "start");
  const caption = nodes[1] > 1 ? `The whole job: a cell is the busiest of ${nodes[1]} nodes` : "The whole job";
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${bottom + 18}`, role: "img", "aria-label": caption },
    hasSwitches && strip(between, 0, between.map((cell) => cell.column), "fabric"),
    rails.map((row, r) => strip(row, top + pitch * r, nodes, `NIC ${row[0].rail}`)),
    nodes.map(nodeLabel),
  );
  return html("figure", {}, html("figcaption", {}, caption), drawing);
}

/** `total` is the time that the call or step takes. */
function loadSection(subject, total) {
  const kinds = rowsOf("link_load").sort((a, b) => b.busy_us - a.busy_us);
  if (!kinds.length || !(total > 0)) return null;
  const devices = rowsOf("devices");
  const scale = `background: linear-gradient(to right, ${[0.001, 0.5, 1].map(loadColour)})`;
  const key = legend([["idle", idleColour]]);
  key.append(html("span", {}, "busy for 0%", html("i", { class: "scale", style: scale }), "100% of the time"));
  return section(
    `Link load during ${subject}`,
    "The share of the time for which a link is busy in its busier direction, at the rate that it " +
      "achieves. It counts this job's traffic, on the cluster as it stands at the start.",
    bars("The busiest link of each kind", kinds, {
      label: (row) => linkName(row.kind),
      parts: [{ value: (row) => row.busy_us / total, colour: (row) => loadColour(row.busy_us / total) }],
      text: (row) =>
        `${percent(row.busy_us / total)}: ${shortened(row.busiest, 44)} (mean ${percent(row.mean_busy_us / total)})`,
      format: percentTick,
      max: Math.max(1, kinds[0].busy_us / total),
    }),
    key,
    devices.length > 0 &&
      html(
        "figure",
        {},
        html("figcaption", {}, `${devices[0].node}, which has the busiest link of any node`),
        nodeDrawing(devices, rowsOf("edges"), total),
      ),
    loadMap(total),
  );
}
