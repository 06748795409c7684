// Shows the namespace's Agents and Swarms, each with its health, and keeps them up to date.
import { api, namespace, poll } from "./api.js";
import { address, badge, empty, facts, h, keyed, link, patch, plain, put } from "./dom.js";
import { startButton } from "./runs.js";
import { problem } from "./texts.js";

const REFRESH_MS = 2000;
const names = (all) => all.map((name, index) => [index && ", ", h("code", null, plain(name))]);

export const problems = (report) => report.problems.map((each) => problem(each, each.detail));

const card = (report, declared) => {
  const { name, kind, state, description, models, model_note, tools, code_tools, agents, version, manifest, callable } = report;
  return [
    h("h2", null, name, " ", badge(state)),
    h("p", null, plain(description)),
    problems(report),
    facts({
      Kind: kind,
      Model: [names(models), model_note && h("p", { class: "muted" }, model_note)],
      [kind === "Swarm" ? "Members" : "Calls"]: names(agents),
      [kind === "Swarm" ? "Zombies' tools" : "Tools"]: names(tools),
      "Tools in code": names(code_tools),
      Version: version && h("code", null, version),
      Manifest: h("code", null, manifest),
    }),
    h("div", { class: "row" },
      callable && link(`Chat with ${name}`, "chat", name),
      h("a", { href: `${address("runs")}?agent=${name}`, "aria-label": `Activity of ${name}` }, "Activity"),
      declared.filter((each) => each.to === name).map(startButton)),
  ];
};

const NOT_RELOADED = { reason: "InvalidInput", message: "The files that you last saved have an error, so the earlier ones still apply." };

export function agents({ main, signal }) {
  const [stale, cards, none] = [h("div"), h("div", { class: "cards" }), h("div")];
  put(main, h("h1", null, "Agents"), stale, cards, none);
  return poll(signal, async () => {
    const reports = (await api(["agents"], { signal })).map((each) => ({ id: each.name, ...each }));
    const { declared, reload_error } = await api([], { signal });
    patch(stale, reload_error, () => reload_error && problem(NOT_RELOADED, reload_error));
    keyed(cards, reports, () => h("article", { class: "card" }), (node, report) => patch(node, [report, declared], () => card(report, declared)));
    put(none, !reports.length && empty(`${namespace()} has none that you may see.`));
    return REFRESH_MS;
  });
}
