// Formats tokens and dollars. Sums are made in billionths of a dollar, as the gateway makes them, so that they are exact.
import { cells, h, plain, table } from "./dom.js";

const NANOS = 1e9;
const NOTHING = { calls: 0, tokens: 0, usd: 0, unconfirmed_calls: 0, unconfirmed_tokens: 0, unconfirmed_usd: 0 };
const nanos = (usd) => Math.round(usd * NANOS);

/** Returns the decimal places for amounts that stand together. Below a dollar they are exact, so that small parts add up. */
export function placesFor(amounts) {
  const exact = [2, 6, 7, 8, 9].find((places) => amounts.every((usd) => nanos(usd) % 10 ** (9 - places) === 0));
  if (amounts.every((usd) => usd < 1)) return exact;
  return amounts.some((usd) => usd && usd < 0.01) ? 6 : 2;
}

export const dollars = (usd, places = placesFor([usd])) =>
  `$${usd.toLocaleString("en-US", { minimumFractionDigits: places, maximumFractionDigits: places })}`;

export const amount = (tokens, usd) => [tokens && `${tokens.toLocaleString()} tokens`, usd && dollars(usd)].filter(Boolean).join(", ");

export function describe({ tokens, usd, unconfirmed_tokens, unconfirmed_usd }) {
  const unsure = amount(unconfirmed_tokens, unconfirmed_usd);
  return [amount(tokens, usd), unsure && `up to ${unsure} unconfirmed`].filter(Boolean).join(" + ");
}

/** Splits the usage of a run, a task or a turn into what providers have reported, and the most that the rest can be. */
export const spendOf = ({ usage, unconfirmed }) => ({
  ...NOTHING,
  tokens: usage.tokens - unconfirmed.tokens,
  usd: (nanos(usage.usd) - nanos(unconfirmed.usd)) / NANOS,
  unconfirmed_tokens: unconfirmed.tokens,
  unconfirmed_usd: unconfirmed.usd,
});

export const costOf = (row) => describe(spendOf(row));

/** Returns the models that a task has spent on or, without any, the last one that answered it. */
export const modelsOf = (task) => task.spend.map((each) => each.model).filter(Boolean).join(", ") || task.model;
export const spendOfAttempt = ({ usage, is_confirmed }) => spendOf({ usage, unconfirmed: is_confirmed ? NOTHING : usage });

export const added = (spends) =>
  Object.fromEntries(Object.keys(NOTHING).map((name) => {
    const unit = name.endsWith("usd") ? NANOS : 1;
    return [name, spends.reduce((sum, each) => sum + Math.round(each[name] * unit), 0) / unit];
  }));

/** Rounds amounts so that they add up to their rounded total. Those that lose most by rounding down are rounded up. */
function apportioned(amounts, places) {
  const unit = 10 ** (9 - places);
  const [exact, rounded] = [amounts.map(nanos), amounts.map((usd) => Math.floor(nanos(usd) / unit))];
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const total = Math.round(sum(exact) / unit);
  const byLoss = [...exact.keys()].sort((one, other) => (exact[other] % unit) - (exact[one] % unit));
  for (const index of byLoss.slice(0, total - sum(rounded))) rounded[index] += 1;
  return [...rounded, total].map((each) => dollars(each / 10 ** places, places));
}

/** Makes a table of named amounts with their total. `rows` has pairs of a name and what was spent. */
export function spendTable(title, rows, { calls = false } = {}) {
  const total = added(rows.map(([, spend]) => spend));
  const column = (name) => rows.map(([, spend]) => spend[name]);
  const places = placesFor([...column("usd"), ...column("unconfirmed_usd")]);
  const [usd, unsure] = ["usd", "unconfirmed_usd"].map((name) => apportioned(column(name), places));
  const heads = [title, calls && "Calls", "Tokens", "Cost", total.unconfirmed_tokens && "Unconfirmed, at most"].filter(Boolean);
  const row = ([name, spend], index) =>
    h("tr", null, cells(heads, [
      typeof name === "string" ? plain(name) : name,
      ...(calls ? [spend.calls.toLocaleString()] : []),
      spend.tokens.toLocaleString(),
      usd[index],
      ...(total.unconfirmed_tokens ? [spend.unconfirmed_tokens && `${spend.unconfirmed_tokens.toLocaleString()} tokens, ${unsure[index]}`] : []),
    ]));
  const node = table(heads, h("tbody", null, rows.map(row)), rows.length > 1 && h("tfoot", null, row(["Total", total], rows.length)));
  node.className = "figures";
  return h("div", { class: "scrolls" }, node);
}
