// The parser knows the namespace, so the page names no address at all.
const SVG = Object.assign(document.createElement("div"), { innerHTML: "<svg></svg>" }).firstChild.namespaceURI;
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
const hint = (text) => svg("title", {}, text);
const line = (points, color, more = {}) =>
  svg("polyline", { points: points.join(" "), fill: "none", stroke: paint(color), "stroke-width": 1.5, ...more });

function ticksOf({ low, high, log, whole }) {
  const ticks = [];
  if (log) {
    const every = Math.ceil(Math.log10(high / low) / 6);
    for (let power = Math.ceil(Math.log10(low)); 10 ** power <= high; power += every) ticks.push(10 ** power);
    return ticks;
  }
  const rough = Math.max((high - low) / 5, whole ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough * 0.999);
  for (let tick = Math.ceil(low / step); tick * step <= high; ++tick) ticks.push(tick * step);
  return ticks;
}

// An axis has a low and a high end, a `text` for its ticks, and perhaps `log`, `whole` and a `title`.
// `draw` gets the two functions from values to places.
function chart(label, across, up, draw, [width, height] = [540, 280]) {
  const [left, right, top, bottom] = [62, width - 30, 10, height - 38];
  const placer = ({ low, high, log }, from, to) => {
    const warp = log ? Math.log : (value) => value;
    return (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low) || 1);
  };
  const [x, y] = [placer(across, left, right), placer(up, bottom, top)];
  const grid = { "stroke-width": 1 };
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": label },
    ticksOf(across).flatMap((tick) => [
      line([[x(tick), top], [x(tick), bottom]], "line", grid),
      svg("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, across.text(tick))]),
    ticksOf(up).flatMap((tick) => [
      line([[left, y(tick)], [right, y(tick)]], "line", grid),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.text(tick))]),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, across.title ?? ""),
    draw(x, y));
}
