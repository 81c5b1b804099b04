const PARTS = { compute: "blue", communication: "orange", bubble: "grey" };
const plans = reply.plans.map((plan, index) => ({ ...plan, rank: index + 1 }));
const [best] = plans;
const { cluster } = reply;
const rateOf = (plan) => (plan.tokens_per_second ?? plan.samples_per_second).value;
const unit = best.tokens_per_second ? "tokens/s" : "samples/s";
const stepOf = (plan) => plan.time_us.value;
const degrees = ["dp", "tp", "pp", ...["cp", "ep", "expert_tp"].filter((key) => plans.some((plan) => plan[key] > 1))];
const named = (plan) => `${degrees.map((key) => `${key} ${plan[key]}`).join(", ")}, micro-batch ${plan.micro_batch}, ZeRO ${plan.zero}`;

function tradeOff() {
  const [times, sizes] = [plans.map(stepOf), plans.map((plan) => Number(plan.peak_bytes))];
  const room = Number(cluster.memory_bytes);
  const up = { low: least(times) * 0.97, high: most(times) * 1.03, text: time };
  return section("Time against memory", chart("Each plan's step time against its memory",
    { low: 0, high: Math.max(room, most(sizes)) * 1.05, text: size, title: "memory of a device" }, up, (x, y) => [
      line([[x(room), y(up.low)], [x(room), y(up.high)]], "red", { "stroke-dasharray": "4 4" }),
      ...plans.toReversed().map((plan) => svg("circle", {
        cx: x(plan.peak_bytes), cy: y(stepOf(plan)), r: plan === best ? 6 : 4, "fill-opacity": plan === best ? 1 : 0.6,
        fill: paint(!plan.fits ? "red" : plan === best ? "green" : plan.too_close_to_call ? "blue" : "grey"),
      }, hint(`${plan.rank}: ${named(plan)}`))),
    ]), legend({ first: "green", "too close to call": "blue", slower: "grey", "does not fit": "red" }));
}

heading(`Training on ${cluster.nodes} \u00d7 ${cluster.devices_per_node} ${cluster.device}`,
  `${reply.engine}, ${reply.dtype} \u00b7 ${reply.fitting} of ${reply.searched} plans fit \u00b7 the first is ${named(best)}`);
show(cards(
  [`Step, ${word(best.source)}`, time(stepOf(best)), `90% interval ${range(best.time_us)}`],
  [unit, count(rateOf(best))], ["MFU", percent(best.mfu)],
  ["Memory", size(best.peak_bytes), best.fits ? `of ${size(cluster.memory_bytes)}` : "it does not fit", best.fits ? "" : "slower"]),
notices(best.fits ? [] : [best.why_not]), notices(),
html("div", { class: "columns" }, tradeOff(), section("Memory of the first plan", table(Object.entries(best.memory), [
  ["part", ([key]) => key.replace("_bytes", "")],
  ["size", ([, bytes]) => Number(bytes), size],
  ["", ([, bytes]) => bytes / best.peak_bytes, (share) => bar([share, "blue"])],
]))),
section("Plans", legend(PARTS), table(plans, [
  ["#", (plan) => -plan.rank, (_, plan) => `${plan.rank}${!plan.fits ? " too large" : plan.too_close_to_call ? " ~" : ""}`],
  ...[...degrees, "micro_batch", "interleave", "zero", "recompute"].map((key) => [key, (plan) => plan[key]]),
  ["sp", (plan) => Number(plan.sequence_parallel)],
  ["step", stepOf, time], [unit, rateOf, count], ["MFU", (plan) => plan.mfu, percent],
  ["memory", (plan) => Number(plan.peak_bytes), size],
  ["the step", (plan) => plan.compute_us / stepOf(plan), (_, plan) =>
    bar(...Object.entries(PARTS).map(([part, color]) => [plan[`${part}_us`] / stepOf(plan), color]))],
], { first: 15 })),
reply.settings.map((each) => section(`The first plan for ${each.format}`, each.refusal ? html("p", {}, each.refusal) : html("pre", {}, each.text),
  notices(each.notices))));
