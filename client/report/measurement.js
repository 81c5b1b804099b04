const ops = reply.ops.filter((op) => op.time_us);
const timeOf = (op) => op.time_us.value;
const allTime = sum(ops.map(timeOf));
const BOUNDS = { compute: "blue", memory: "orange", overhead: "grey" };

// A number belongs to the name before it, as in "layer1.0.conv2".
function pathOf(node) {
  const name = node.replace(/\/(grad|update)$/, "");
  if (Object.hasOwn(beside, name)) return beside[name].split("/");
  return name.replace(/\.(weight|bias)$/, "").split(/\/|\.(?!\d)/).filter(Boolean).slice(0, -1);
}

// By the first level of a node's path, or by two if that tells few apart. A fused op's time is divided
// among its nodes.
function byModule(depth = 1) {
  const modules = new Map();
  for (const op of ops) {
    const nodes = op.nodes.length > 0 ? op.nodes : [op.name];
    nodes.forEach((node, index) => {
      const module = pathOf(node).slice(0, depth).join("/") || "(top level)";
      modules.set(module, (modules.get(module) ?? 0) + timeOf(op) * (op.node_shares[index] ?? 1 / nodes.length));
    });
  }
  return modules.size < 6 && depth < 2 ? byModule(depth + 1) : modules;
}

function byType() {
  const types = new Map();
  for (const op of ops) types.set(op.type, (types.get(op.type) ?? 0) + timeOf(op));
  return types;
}

function shares(title, totals) {
  const largest = most([...totals.values()]);
  return section(`Time by ${title}`, table([...totals], [
    [title, (row) => row[0]],
    ["time", (row) => row[1], time],
    ["share", (row) => row[1] / allTime, percent],
    ["", (row) => row[1] / largest, (share) => bar([share, "blue"])],
  ], { sortBy: 1, first: 8 }));
}

function roofline() {
  const points = ops.filter((op) => op.flops > 0 && op.bytes > 0 && timeOf(op) > 1e-5 * allTime)
    .map((op) => ({ op, intensity: op.flops / op.bytes, gflops: op.flops / timeOf(op) / 1e3 }));
  if (points.length === 0) return null;
  const dearest = points.reduce((a, b) => (timeOf(a.op) > timeOf(b.op) ? a : b)).op;
  const limits = reply.roofline;
  const peak = limits?.[`${dearest.signature?.dtype}_gflops`] || limits?.f32_gflops;
  const rates = (limits?.bandwidths ?? []).map((each) => each.gb_per_s);
  const roofs = peak && rates.length > 0 ? [...new Set([rates.at(-1), rates[0]])] : [];
  const intensities = [...points.map((point) => point.intensity), ...roofs.map((rate) => peak / rate)];
  const speeds = [...points.map((point) => point.gflops), ...roofs.map(() => peak)];
  const across = { low: least(intensities) / 2, high: most(intensities) * 2, log: true, text: count, title: "FLOPs for each byte" };
  const up = { low: least(speeds) / 2, high: most(speeds) * 2, log: true, text: (gflops) => `${count(gflops * 1e9)}/s` };
  return section("Roofline", chart("Each op's speed against its arithmetic intensity", across, up, (x, y) => [
    ...roofs.map((rate, index) => {
      const start = Math.max(across.low, up.low / rate);
      return line([[x(start), y(start * rate)], [x(peak / rate), y(peak)], [x(across.high), y(peak)]], "faint",
        index > 0 ? { "stroke-dasharray": "4 4" } : {});
    }),
    ...points.slice(0, 5000).map(({ op, intensity, gflops }) => svg("circle", {
      cx: x(intensity), cy: y(gflops), r: 2.5 + 14 * Math.sqrt(timeOf(op) / allTime),
      fill: paint(BOUNDS[word(op.bottleneck)] ?? "grey"), "fill-opacity": 0.55,
    }, hint(`${op.name}: ${time(timeOf(op))}`))),
  ]), legend(BOUNDS), html("small", {}, "A larger circle takes more time.",
    roofs.length > 0 && " The roof is the device's peak, from memory (solid) and from its first cache (dashed)."));
}

function memoryTimeline() {
  const peak = most(ops.map((op) => Number(op.live_bytes)));
  if (!(peak > 0)) return null;
  const colors = { forward: "blue", backward: "orange", update: "green" };
  let start = 0;
  return section("Memory over one run", chart("Activations in use over one run",
    { low: 0, high: allTime, text: time, title: "time" }, { low: 0, high: peak * 1.08, text: size },
    (x, y) => ops.slice(0, 20000).map((op) => svg("rect", {
      x: x(start), y: y(op.live_bytes), width: x((start += timeOf(op))) - x(start - timeOf(op)) + 0.4,
      height: y(0) - y(op.live_bytes), fill: paint(colors[word(op.phase)] ?? "blue"),
    }, hint(`${op.name}: ${size(op.live_bytes)}`)))),
  reply.training ? legend(colors) : null,
  html("small", {}, `Activations and scratch space, beside ${size(reply.memory?.weight_bytes ?? 0)} of weights.`));
}

const inputs = reply.inputs.slice(0, 3).map((input) => `${input.name} ${input.shape.join("\u00d7")}`).join(", ");
heading(reply.name || "A model", `${inputs} \u00b7 ${reply.device} \u00b7 ${reply.engine} ${reply.engine_version}`);
show(cards(
  [`Time, ${word(reply.source)}`, time(reply.time_us.value), `90% interval ${range(reply.time_us)}`],
  ["Memory", size(reply.peak_bytes), `${size(reply.memory?.arena_bytes ?? 0)} of it activations`],
  ["Work", `${count(reply.flops)}FLOPs`, `at ${count((reply.flops / reply.time_us.value) * 1e6)}FLOP/s`],
  ["Parameters", count(reply.param_count), `in ${ops.length} kernels`]), notices());
if (ops.length > 0) {
  show(html("div", { class: "columns" }, shares("module", byModule()), shares("op type", byType()), roofline(), memoryTimeline()),
    section("Ops", table(ops, [
      ["op", (op) => op.name],
      ["type", (op) => op.type],
      ["output", (op) => op.signature?.outputs ?? ""],
      ["time", timeOf, time],
      ["90% interval", (op) => op.time_us.high / timeOf(op), (_, op) => range(op.time_us)],
      ["share", (op) => timeOf(op) / allTime, percent],
      ["FLOP/s", (op) => (op.flops / timeOf(op)) * 1e6, count],
      ["roofline", (op) => op.roofline_share, (share) => (share > 0 ? percent(share) : "-")],
      ["bound by", (op) => word(op.bottleneck).replace("unspecified", "-")],
      ...(word(reply.source) === "measured" ? [] : [["source", (op) => word(op.source)]]),
    ], { sortBy: 3 })));
}
