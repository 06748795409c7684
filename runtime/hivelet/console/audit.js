// Shows the guardian's decisions, newest first. The gateway applies the filters.
import { cells, clock, empty, h, link, plain, put, sentence, short, table } from "./dom.js";
import { pages } from "./paging.js";
import { decision, grounds } from "./task.js";
import { commonFilters, filters } from "./url.js";

const HEADS = ["Time", "Outcome", "Action", "Agent", "Caller", "Grounds", "Run"];
const OUTCOMES = ["allow", "deny", "ask", "approve", "expire", "cancel"];

const row = (record) =>
  h("tr", null, cells(HEADS, [
    clock(record.time),
    ...decision(record),
    record.agent,
    plain(record.caller),
    plain(grounds(record)),
    record.run && record.task && link(short(record.run), "runs", record.run),
  ]));

export function audit({ main, signal, overview }) {
  if (!overview.may_audit) return put(main, h("h1", null, "Audit"), empty(sentence("The audit log needs the verb `read` on every Agent and Swarm.")));
  const body = h("tbody");
  const draw = (page) => put(body, page.lines.map((line) => row(JSON.parse(line)))).children.length;
  const nothing = (isFiltered) => (isFiltered ? "No record matches." : "There is no record yet.");
  const [below, show] = pages({ path: ["audit", "newest"], signal, draw, nothing });
  const fields = commonFilters(overview, "A tool, a rule, a person or a run's id").toSpliced(1, 0, { name: "outcome", label: "Outcome", options: OUTCOMES });
  return put(main, h("h1", null, "Audit"), filters(fields, signal, show), table(HEADS, body), below);
}
