// Shows the approval requests and questions that wait for a person.
import { api, pause, poll } from "./api.js";
import { block, button, clock, empty, h, keyed, link, put, short } from "./dom.js";

const SETTLING_MS = 800;
let settled = Promise.resolve();

/** Disables the buttons for a moment, because the cards may move just after a decision. */
function hold(buttons) {
  const own = settled;
  for (const each of buttons) each.disabled = true;
  own.then(() => own === settled && document.querySelectorAll(".question button").forEach((each) => (each.disabled = false)));
}

function question({ id, text, run, caller, expires, waits_for, words }) {
  const actions = h("div", { class: "row" });
  const done = (message) => {
    const status = h("p", { role: "status", tabindex: -1 }, message);
    put(actions, status);
    status.focus();
    settled = pause(SETTLING_MS);
    hold(document.querySelectorAll(".question button"));
  };
  const decide = (yes) => async () => {
    const waits = await api(["questions", id], { body: { yes } });
    done(waits.length ? `Your approval is recorded. The request still waits for ${waits.join("; and ")}.` : yes ? "Approved." : "Denied.");
  };
  const send = button("Answer", async () => {
    await api(["questions", id, "reply"], { body: { text: answer.value } });
    done("Answered.");
  }, { class: "primary" });
  const answer = h("input", { "aria-label": "Your answer", placeholder: "Your answer", onkeydown: ({ key }) => key === "Enter" && send.click() });
  put(actions, words ? [answer, send] : [button("Approve", decide(true), { class: "primary" }), button("Deny", decide(false))]);
  hold(actions.querySelectorAll("button"));
  return h("article", { class: "card question" },
    block(text),
    h("p", { class: "muted" }, "Run ", link(short(run), "runs", run),
      `, by ${caller}. It waits for ${waits_for.join("; and ")}, until ${clock(expires)}.`),
    actions);
}

/** Shows the open questions. A closed one stays until the page is left, so the next never slides under a click. */
export function showQuestions(list, open) {
  const ids = new Set(open.map((each) => each.id));
  const shown = [...list.children].map((node) => ({ id: node.dataset.id }));
  const fresh = open.filter(({ id }) => !shown.some((each) => each.id === id));
  keyed(list, [...shown, ...fresh], question, (node, { id }) => {
    if (!ids.has(id) && node.querySelector("button")) put(node.lastChild, h("p", null, "This request is closed."));
  });
}

export function approvals({ main, signal }) {
  const [list, none] = [h("div", { class: "stack" }), empty("Nothing waits for you.")];
  put(main, h("h1", null, "Approvals"), list, Object.assign(none, { hidden: true }));
  return poll(signal, async () => {
    showQuestions(list, await api(["questions"], { signal }));
    none.hidden = list.children.length > 0;
    return 1000;
  });
}
