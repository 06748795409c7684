// Shows the approval requests and questions that wait for a person, and how the closed ones were decided.
import { api, pause, poll } from "./api.js";
import { button, clock, empty, h, keyed, link, plain, put, short } from "./dom.js";
import { markdown } from "./markdown.js";
import { exactly } from "./texts.js";

const [SETTLING_MS, REASON_CHARACTERS] = [800, 2000];
let settled = Promise.resolve();

/** Disables the buttons for a moment, because the cards may move just after a decision. */
function hold(buttons) {
  const own = settled;
  for (const each of buttons) each.disabled = true;
  own.then(() => own === settled && document.querySelectorAll(".question button").forEach((each) => (each.disabled = false)));
}

/** Replaces a card's buttons with its outcome. The focus stays with the card. */
function close(card, text, state) {
  const actions = card.lastChild;
  const status = actions.querySelector("[role=status]") ?? put(actions, h("p", { role: "status", tabindex: -1 })).firstChild;
  if (status.textContent !== plain(text)) put(status, plain(text));
  if (state) card.dataset.state = state;
  if (state) card.querySelector(".waits")?.remove();
  return status;
}

function controls({ id, words, may_answer, may_deny }, card) {
  const done = (message, state) => {
    (card.dataset.isDecided ? card.lastChild.firstChild : close(card, message, state)).focus();
    settled = pause(SETTLING_MS);
    hold(document.querySelectorAll(".question button"));
  };
  const decide = (yes) => async () => {
    const waits = await api(["questions", id], { body: { yes, reason: yes ? "" : typed.value } });
    if (waits.length) done(`Your approval is recorded. The request still waits for ${waits.join("; and ")}.`);
    else done(yes ? "Approved." : "Denied.", yes ? "approve" : "deny");
  };
  const answer = async (text) => {
    await api(["questions", id, "reply"], { body: { text } });
    done(`You answered: ${text}`, "completed");
  };
  if (words && may_answer) card.answer = answer;
  const submit = words ? button("Answer", () => answer(typed.value), { class: "primary" }) : button("Deny", decide(false));
  const label = words ? "Your answer" : "Reason, if you deny it";
  const onkeydown = ({ key, isComposing }) => key === "Enter" && !isComposing && typed.value.trim() && submit.click();
  const typed = h("input", { "aria-label": label, placeholder: label, maxlength: words ? null : REASON_CHARACTERS, onkeydown });
  if (!may_answer && !may_deny) return h("p", { class: "muted" }, words ? "This question is for the run's caller." : "You may not approve or deny this.");
  return [!words && may_answer && button("Approve", decide(true), { class: "primary" }), (words || may_deny) && [typed, submit]];
}

/** Shows a question that an agent asks in words. What is to be approved is never formatted. */
export function asking(text) {
  const { node, show } = markdown();
  show(text);
  return node;
}

function question(asked) {
  const { text, run, caller, expires, waits_for, words } = asked;
  const card = h("article", { class: "card question" },
    words ? asking(text) : h("pre", null, exactly(text)),
    run && h("p", { class: "muted" }, "Run ", link(short(run), "runs", run), `, by ${plain(caller)}.`,
      h("span", { class: "waits" }, ` It waits for ${plain(waits_for.join("; and "))}, until ${clock(expires)}.`)),
    h("div", { class: "row" }));
  if (run) hold(put(card.lastChild, controls(asked, card)).querySelectorAll("button"));
  return card;
}

const decidedText = ({ outcome, by, reason, time }) =>
  `${outcome[0].toUpperCase()}${outcome.slice(1)}${by && ` by ${by}`}, ${clock(time)}${reason ? `: ${reason}` : "."}`;

/** Shows the questions. A closed one stays until the page is left, so the next never slides under a click. */
export function showQuestions(list, open, decided = []) {
  const [isOpen, decisions] = [new Set(open.map((each) => each.id)), Map.groupBy(decided, (each) => each.id)];
  const all = new Map([...list.children].map((node) => [node.dataset.id, { id: node.dataset.id }]));
  for (const each of [...decided, ...open]) all.set(each.id, each);
  keyed(list, [...all.values()], question, (card, { id }) => {
    if (isOpen.has(id)) return;
    if (decisions.has(id)) {
      card.dataset.isDecided = "true";
      close(card, decisions.get(id).map(decidedText).join(" "), decisions.get(id).at(-1).outcome === "approved" ? "approve" : "deny");
    } else if (!card.dataset.state) close(card, "This request is closed.", "canceled");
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
