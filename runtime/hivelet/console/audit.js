// Shows the guardian's decisions, newest first.
import { api } from "./api.js";
import { badge, button, cells, choice, clock, empty, h, link, plain, put, short, table } from "./dom.js";
import { grounds } from "./task.js";

const HEADS = ["Time", "Outcome", "Action", "Agent", "Caller", "Grounds", "Run"];

const row = (record) =>
  h("tr", null, cells(HEADS, [
    clock(record.time),
    badge(record.outcome),
    `${record.action} ${plain(record.subject)}`,
    record.agent,
    record.caller,
    grounds(record),
    record.run && record.task && link(short(record.run), "runs", record.run),
  ]));

export async function audit({ main, signal }) {
  const [body, none] = [h("tbody"), h("div")];
  let [records, next, outcome, starts] = [[], null, "", []];

  function draw() {
    put(body, records.filter((each) => ["", each.outcome].includes(outcome)).map(row));
    put(none, !body.firstChild && empty(next ? "No record on this page matches. There are older ones." : "There is no such record."));
    [older.disabled, newer.disabled] = [!next, !starts.length];
  }

  async function show(wanted) {
    const page = await api(["audit", "newest"], { query: { before: wanted.at(-1) }, signal });
    [records, next, starts] = [page.lines.map((line) => JSON.parse(line)), page.next, wanted];
    draw();
  }

  const newer = button("Newer", () => show(starts.slice(0, -1)), { disabled: true });
  const older = button("Older", () => show([...starts, next]), { disabled: true });
  const outcomes = ["", "allow", "deny", "ask", "approve", "refuse", "expire"];
  put(main,
    h("div", { class: "row" }, h("h1", null, "Audit"), choice("Outcome", outcomes, (event) => draw((outcome = event.target.value))), newer, older),
    table(HEADS, body), none);
  await show([]);
}
