// Shows each CapabilityProfile's current scores as a radar chart.
import { api } from "./api.js";
import { count, duration, empty, facts, h, badge, plain, put, svg } from "./dom.js";
import { dollars } from "./money.js";

const DIMENSIONS = Object.entries({
  code_generation: "Code",
  tool_usage: "Tools",
  reasoning: "Reasoning",
  planning: "Planning",
  structured_output: "Structure",
  context_span: "Context",
  instruction_following: "Following",
});
const RADIUS = 80;

function point(index, score) {
  const angle = (2 * Math.PI * index) / DIMENSIONS.length;
  return [Math.sin(angle) * score * RADIUS, -Math.cos(angle) * score * RADIUS].map((each) => each.toFixed(1));
}

function radar(scores) {
  const shape = (kind, score) => svg("polygon", { class: kind, points: DIMENSIONS.map(([name], index) => point(index, score(name))).join(" ") });
  const labels = DIMENSIONS.map(([name, title]) => `${title} ${scores[name]?.toFixed(2) ?? "?"}`);
  return svg("svg", { class: "radar", viewBox: "-180 -108 360 206", role: "img", "aria-label": labels.join(", ") },
    [0.25, 0.5, 0.75, 1].map((ring) => shape("ring", () => ring)),
    svg("path", { class: "ring", d: DIMENSIONS.map((_, index) => `M0 0L${point(index, 1)}`).join("") }),
    shape("scores", (name) => scores[name] ?? 0),
    labels.map((label, index) => {
      const [x, y] = point(index, 1.14);
      return svg("text", { x, y, "text-anchor": index ? (x > 0 ? "start" : "end") : "middle", "dominant-baseline": "middle" }, label);
    }));
}

const SOURCES = {
  measured: (samples) => `Measured, on ${count(samples, "sample")}.`,
  declared: () => "Not measured. The manifest declares them.",
  seed: () => "Not measured. They are estimates from Hivelet's catalog.",
  none: () => "Not measured, and none is declared.",
};

function card({ model, capabilities, source, samples, usd, seconds, metadata }) {
  const rated = Object.values(metadata.outcomes ?? {}).reduce((sum, each) => sum + each, 0);
  const unmeasured = source === "measured" && DIMENSIONS.filter(([name]) => name in capabilities && !metadata.measured?.includes(name));
  return h("article", { class: "card" },
    h("h2", null, plain(model), " ", source === "measured" ? badge("completed", "measured") : badge("none", "not measured")),
    h("p", { class: "muted" }, plain(String(metadata.name ?? ""))),
    radar(capabilities),
    facts({
      Scores: [
        (SOURCES[source] ?? SOURCES.seed)(metadata.measured_samples ?? samples),
        unmeasured?.length && ` Not measured: ${unmeasured.map(([, title]) => title).join(", ")}.`,
        rated && ` Since then, ${count(rated, "rating")} of real replies may have moved them.`,
      ],
      "A typical call": [usd === undefined ? "Price unknown" : dollars(usd), seconds && ` · ${duration(seconds)}`],
    }));
}

export async function models({ main, signal }) {
  put(main, h("h1", null, "Models"));
  const found = await api([], { area: "models", signal });
  main.append(found.length ? h("div", { class: "cards" }, found.map(card)) : empty("There is no CapabilityProfile here."));
}
