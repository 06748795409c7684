// Shows the ledger of spend: a chart over time, the sums by agent, model or user, and the caps.
import { api, poller } from "./api.js";
import { count, empty, h, patch, plain, put, sentence } from "./dom.js";
import { added, amount, describe, dollars, spendTable } from "./money.js";
import { filters } from "./url.js";

const [SERIES, DAY_MS, LEDGER_DAYS, REFRESH_MS] = [7, 86400000, 400, 10000];
const CAPS = { usdPerDay: "Dollars today", usdPerMonth: "Dollars this month", tokensPerDay: "Tokens today" };
const dayOf = (time) => new Date(time).toISOString().slice(0, 10);
const swatch = (index) => h("i", { class: "swatch", "data-series": Math.min(index, SERIES) });

/** Returns the next round number above the highest bar. */
function scaleFor(highest) {
  const unit = 10 ** Math.floor(Math.log10(highest || 1));
  return [1, 2, 4, 6, 8, 10].map((each) => each * unit).find((each) => each >= highest);
}

/** Draws a bar for each day, in which each of the largest groups has a part. One tab stop and the arrow keys read them. */
function chart(report, by, order, measure) {
  const last = Date.parse(report.until);
  const length = Math.min((last - Date.parse(report.since)) / DAY_MS + 1, LEDGER_DAYS);
  const groupsOf = Map.groupBy(report.groups, (each) => each.group.day);
  const days = Array.from({ length }, (_, index) => dayOf(last - (length - 1 - index) * DAY_MS)).map((day) => {
    const groups = groupsOf.get(day) ?? [];
    const parts = Map.groupBy(groups, (each) => Math.min(order.get(each.group[by]), SERIES));
    return { day, total: added(groups.map((each) => each.spend)), parts: [...parts].sort(([one], [other]) => one - other) };
  });
  const top = scaleFor(Math.max(...days.map((each) => each.total[measure])));
  const readout = h("p", { class: "muted readout" }, "\u00a0");
  const bar = ({ day, total, parts }, index) => {
    const label = `${day}: ${describe(total) || "nothing"}`;
    const show = () => put(readout, label);
    return h("div", { role: "img", "aria-label": label, tabindex: index === length - 1 ? 0 : -1, onpointerenter: show, onfocus: show },
      parts.map(([series, groups]) => {
        const part = h("i", { "data-series": series });
        part.style.height = `${(100 * added(groups.map((each) => each.spend))[measure]) / top}%`;
        return part;
      }));
  };
  const onkeydown = ({ key, target }) => target[{ ArrowLeft: "previousSibling", ArrowRight: "nextSibling" }[key]]?.focus();
  const tick = (value) => h("small", null, measure === "usd" ? `$${value.toLocaleString("en-US", { maximumSignificantDigits: 2 })}` : value.toLocaleString());
  return [
    h("div", { class: "chart" },
      h("div", { class: "axis", "aria-hidden": "true" }, [top, top / 2, 0].map(tick)),
      h("div", { class: "bars", role: "group", "aria-label": "Spend by day", onkeydown }, days.map(bar)),
      h("div", { class: "days", "aria-hidden": "true" }, h("small", null, days[0].day), length > 1 && h("small", null, days.at(-1).day))),
    readout,
  ];
}

function caps(report) {
  const cap = ({ name, limit, used }) => {
    const format = name.startsWith("usd") ? dollars : (tokens) => tokens.toLocaleString();
    return h("div", { class: "cap" }, h("b", null, CAPS[name]),
      h("meter", { value: used, max: limit, low: 0.8 * limit, high: 0.95 * limit, optimum: 0, "aria-label": CAPS[name] }),
      h("small", null, `${format(used)} of ${format(limit)}`));
  };
  return [
    h("h2", null, "Caps"),
    report.caps.map(cap),
    h("p", { class: "muted" }, report.caps.length
      ? "They count the whole namespace by UTC days, with unconfirmed calls at their most."
      : sentence("This namespace has none. A GuardianPolicy's `limits` set them.")),
  ];
}

function spending(report, by, measure) {
  const { total } = report;
  if (!report.groups.length) return empty(`Nothing was spent from ${report.since} to ${report.until}.`);
  // Without prices, a chart of dollars would be empty.
  measure = measure === "tokens" || !total.usd ? "tokens" : "usd";
  const sums = [...Map.groupBy(report.groups, (each) => each.group[by])].map(([name, groups]) => [name, added(groups.map((each) => each.spend))]);
  sums.sort(([, one], [, other]) => other[measure] - one[measure] || other.tokens - one.tokens);
  const title = by[0].toUpperCase() + by.slice(1);
  return [
    h("h2", null, `${amount(total.tokens, total.usd) || "Nothing confirmed"} in ${count(total.calls, "call")}`),
    report.own_only && h("p", { class: "muted" }, sentence("These are your own runs. The role `hivelet-usage-reader` shows everyone's.")),
    chart(report, by, new Map(sums.map(([name], index) => [name, index])), measure),
    spendTable(title, sums.map(([name, spend], index) => [[swatch(index), plain(name) || "(the namespace itself)"], spend]), { calls: true }),
    total.unconfirmed_calls > 0 && h("p", { class: "muted" },
      `The provider reported no use for ${count(total.unconfirmed_calls, "more call")}, as happens when a run is canceled. Those are not in the chart.`),
  ];
}

export function cost({ main, signal }) {
  const [spent, limits] = [h("div", { class: "card" }), h("aside", { class: "card", "aria-label": "Caps" })];
  const restart = poller(signal);
  function show({ by, measure, since, until }) {
    restart(async (own) => {
      const report = await api(["usage"], { query: { by: `day,${by}`, since, until }, signal: own });
      patch(spent, [report, by, measure], () => spending(report, by, measure));
      patch(limits, report.caps, () => caps(report));
      return REFRESH_MS;
    });
  }
  const fields = [
    { name: "by", label: "By", options: ["agent", "model", "user", "caller"], any: false },
    { name: "measure", label: "Chart", options: ["dollars", "tokens"], any: false },
    { name: "since", label: "From (UTC)", type: "date" },
    { name: "until", label: "Until", type: "date" },
  ];
  const defaults = { by: "agent", measure: "dollars", since: dayOf(Date.now() - 29 * DAY_MS), until: dayOf(Date.now()) };
  put(main, h("h1", null, "Cost"), filters(fields, signal, show, defaults), h("div", { class: "split" }, spent, limits));
}
