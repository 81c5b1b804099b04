const { runs } = reply;
const trends = reply.trends.map((trend, index) => ({ ...trend, text: beside[index], last: trend.change_points.at(-1) }));
const colorOf = (point) => (point.ratio > 1 ? "red" : "green");
const commits = (point) => `${point.commit_before.slice(0, 10) || "?"}..${point.commit.slice(0, 10) || "?"}`;

// Each is a run's index and a time.
function pointsOf(trend) {
  const missing = new Set(trend.missing_runs);
  const indices = [...runs.keys()].filter((index) => !missing.has(index));
  return trend.text.split(" ").filter(Boolean).map((us, index) => [indices[index], Number(us)]);
}

// Noise of a few percent must not fill the height.
function extent(points) {
  const times = points.map(([, us]) => us);
  const [low, high] = [least(times), most(times)];
  const margin = Math.max(0.06 * (high - low), 0.1 * low - (high - low) / 2);
  return { low: Math.max(low - margin, 0), high: high + margin, text: time };
}

function sparkline(trend) {
  const points = pointsOf(trend);
  const { low, high } = extent(points);
  const x = (run) => 2 + (216 * run) / Math.max(runs.length - 1, 1);
  return svg("svg", { viewBox: "0 0 220 26", width: 220, style: "max-width:none" },
    trend.change_points.map((point) => line([[x(point.run - 0.5), 0], [x(point.run - 0.5), 26]], colorOf(point))),
    line(points.map(([run, us]) => [x(run), 26 - (26 * (us - low)) / (high - low)]), "blue", { "stroke-width": 1 }));
}

const detail = html("div");
function pick(trend) {
  const points = pointsOf(trend);
  if (points.length === 0) return;
  const up = extent(points);
  const across = { low: 0, high: Math.max(runs.length - 1, 1), whole: true, text: (run) => runs[run]?.label.slice(-16) ?? "" };
  detail.replaceChildren(section(trend.name, chart("The case's time in each run", across, up, (x, y) => [
    line(points.map(([run, us]) => [x(run), y(us)]), "blue", { "stroke-opacity": 0.35 }),
    ...points.map(([run, us]) => svg("circle", { cx: x(run), cy: y(us), r: 2, fill: paint("blue") }, hint(`${runs[run].label}: ${time(us)}`))),
    ...trend.change_points.flatMap((point) => [
      line([[x(point.run - 0.5), y(up.low)], [x(point.run - 0.5), y(up.high)]], colorOf(point)),
      svg("text", { x: x(point.run - 0.5) - 5, y: 22, "text-anchor": "end", style: `fill:${paint(colorOf(point))}` }, change(point.ratio))]),
  ], [1120, 280])));
}
const pickAndShow = (trend) => { pick(trend); detail.scrollIntoView({ block: "nearest" }); };

const steps = trends.flatMap((trend) => trend.change_points.map((point) => ({ ...point, trend })));
const slower = steps.filter((point) => point.ratio > 1).length;
heading(`History of ${runs[0].suite || "the benchmarks"}`, `${runs[0].label} to ${runs.at(-1).label} \u00b7 ${runs.at(-1).machine}`);
show(cards(["Runs", String(runs.length)], ["Cases", String(reply.cases)],
  ["Steps up", String(slower), "slower for 3 runs or more", slower > 0 ? "slower" : ""],
  ["Steps down", String(steps.length - slower), "", steps.length > slower ? "faster" : ""]),
notices(), detail,
steps.length > 0 && section("Change points", table(steps, [
  ["case", (point) => point.trend.name],
  ["since", (point) => point.run, (_, point) => point.label],
  ["commits", commits],
  ["before", (point) => point.before_us, time],
  ["after", (point) => point.after_us, time],
  ["change", (point) => point.ratio, (ratio) => html("span", { class: ratio > 1 ? "slower" : "faster" }, change(ratio))],
  ["90% interval", (point) => point.ratio_low, (_, point) => `${change(point.ratio_low)} to ${change(point.ratio_high)}`],
], { sortBy: 1, first: 10, onPick: (point) => pickAndShow(point.trend) })),
section("Trends", table(trends, [
  ["case", (trend) => trend.name],
  ["last time", (trend) => Number(trend.text.slice(-30).trim().split(" ").at(-1)), (us) => (us > 0 ? time(us) : "-")],
  ["last change", (trend) => trend.last?.ratio ?? 1, (ratio, trend) => (trend.last ? change(ratio) : "-")],
  ["oldest to newest", (trend) => trend.last?.run ?? -1, (_, trend) => sparkline(trend)],
], { onPick: pickAndShow })));
if (trends.length > 0) pick(trends[0]);
