// Shows the chat page. The gateway stores the conversations and lists them, and this browser keeps only drafts.
import { problems } from "./agents.js";
import { api, fetchFile, namespace, poll } from "./api.js";
import { composer } from "./composer.js";
import { address, button, complain, confirmed, empty, h, keyed, link, patch, plain, put } from "./dom.js";
import { cancel, retry } from "./run.js";
import { turn } from "./turn.js";
import { setQuery } from "./url.js";

const [HEALTH_MS, LIST_MS, FIRST_TURNS] = [3000, 10000, 10];
let isPicking = false;

/** Returns the list of chats, and a function that reads it again. */
function chatList(signal, current) {
  const [list, more] = [h("ul", { class: "sessions" }), h("div")];
  let pages = 1;

  const remove = ({ agent, id, title }) => async () => {
    if (!(await confirmed(`Delete the chat "${title}"? Its messages and files cannot be brought back.`, "Delete"))) return;
    await api(["chats", agent], { method: "DELETE", query: { id } }).catch((error) => error.status === 404 || Promise.reject(error));
    if (current() === address("chat", agent, id)) location.hash = address("chat", agent);
    else await refresh();
  };
  const item = (chat) => [
    link([h("span", null, plain(chat.title) || "(no text)"), h("small", null, chat.agent)], "chat", chat.agent, chat.chat),
    button("×", remove({ ...chat, id: chat.chat }), { class: "quiet", "aria-label": `Delete the chat ${chat.title}` }),
  ];

  async function refresh() {
    let [chats, offset] = [[], 0];
    for (let page = 0; page < pages && offset !== null; page++) {
      const found = await api(["chats"], { query: { offset }, signal });
      [chats, offset] = [[...chats, ...found.chats], found.next];
    }
    const rows = new Map(chats.map((each) => [address("chat", each.agent, each.id), { ...each, chat: each.id, id: address("chat", each.agent, each.id) }]));
    keyed(list, [...rows.values()], () => h("li"), (node, chat) => {
      patch(node, chat.title, () => item(chat));
      node.firstChild.ariaCurrent = chat.id === current() ? "page" : null;
    });
    patch(more, offset === null, () => offset !== null && button("Older chats", () => refresh(pages++), { class: "quiet" }));
  }

  return [[list, more], refresh];
}

/** Returns a conversation's scrolling node, and the one inside it. It follows new content unless the person has scrolled up. */
function scrollingLog(signal) {
  const turns = h("div", { class: "turns" });
  let [isAtEnd, top] = [true, 0];
  const onscroll = () => {
    const isNearEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    [isAtEnd, top] = [isNearEnd || (isAtEnd && log.scrollTop >= top), log.scrollTop];
  };
  const log = h("div", { class: "log", role: "log", "aria-label": "Conversation", tabindex: 0, onscroll }, turns);
  const toEnd = () => (top = log.scrollTop = log.scrollHeight - log.clientHeight);
  const observer = new ResizeObserver(() => isAtEnd && toEnd());
  [turns, log].forEach((each) => observer.observe(each));
  signal.addEventListener("abort", () => observer.disconnect());
  // Opening a tool call must not move it out of view.
  log.addEventListener("click", ({ target }) => target.closest("summary") && (isAtEnd = false));
  return [log, turns, () => toEnd((isAtEnd = true))];
}

export async function chat({ main, signal, overview, path }) {
  const members = overview.members.filter((each) => each.callable);
  const place = (...more) => JSON.stringify([overview.instance, overview.user, ...more]);
  const last = `draft ${place()}`;
  let [name, id] = path.length ? path : JSON.parse(sessionStorage[last] ?? "[]");
  const named = members.find((each) => each.name === name);
  if (path[0] && !named) return put(main, h("h1", null, "Chat"), empty(`${namespace()} has no ${plain(path[0])} that you may call. `, link("Start another chat.", "chat")));
  const to = named ?? members.find((each) => each.kind === "Swarm") ?? members[0];
  if (!to) return put(main, h("h1", null, "Chat"), empty(`${namespace()} has no Agent or Swarm that you may call.`));
  [name, id] = [to.name, (named && id) || null];

  const here = () => (id ? address("chat", name, id) : address("chat", name));
  const note = () => setQuery({}, here(), (sessionStorage[last] = JSON.stringify([name, id])));
  const [[list, refreshList], [log, turns, toEnd], health] = [chatList(signal, here), scrollingLog(signal), h("div", { class: "health" })];
  const open = () => [...turns.children].filter((each) => each.isOpen).map((each) => each.dataset.run).filter(Boolean);
  const question = () => [...turns.querySelectorAll(".question:not([data-state])")].find((card) => card.answer);
  let box;
  const onChange = () => box?.update(open().length > 0);
  const readFile = (number) => (path, isInput) => fetchFile(["chats", name, "file"], { query: { id, turn: number, path, input: isInput || null } });
  const nodeOf = (stored, read = readFile(stored.number)) => turn(stored, { signal, read, onChange, onRetry: (failed) => again(failed, read) });

  function add(stored, read) {
    turns.querySelector(":scope > .empty")?.remove();
    if (![...turns.children].some((each) => each.dataset.run === stored.run)) turns.append(nodeOf({ ...stored, state: "submitted" }, read)[0]);
    onChange(toEnd());
    refreshList().catch(complain);
  }

  /** Retries a turn's run, which reuses what that had finished. If the run is gone, the request is sent anew. */
  async function again(failed, read) {
    const run = failed.run && (await retry(failed.run).catch((error) => (error.status === 404 ? null : Promise.reject(error))));
    if (run) add({ run, request: failed.request, inputs: failed.inputs, retry_of: failed.run }, read);
    if (run === null) await box.send(failed.request, new Map(await Promise.all(Object.keys(failed.inputs).map(async (each) => [each, await read(each, true)]))));
    box.focus();
  }

  function onSent({ run, chat, text, files }) {
    note((id = chat));
    add({ run, request: text, inputs: Object.fromEntries([...files].map(([each, file]) => [each, file.size])) }, async (each) => files.get(each));
  }

  /** Adds the turns before the one numbered `before` at the top, and returns once the newest of them show. */
  async function load(before) {
    const found = await api(["chats", name], { query: { id, before }, signal });
    const [made, first] = [found.turns.map((each) => nodeOf(each)), found.turns[0].number];
    await Promise.all(made.slice(-FIRST_TURNS).map(([, shown]) => shown));
    const earlier = first > 0 && button("Show earlier turns", async () => earlier.remove(await load(first)));
    turns.prepend(...(earlier ? [earlier] : []), ...made.map(([node]) => node));
  }

  let isGone = false;
  if (id) await poll(signal, () => load()).catch((error) => (error.status === 404 ? ([id, isGone] = [null, true]) : Promise.reject(error)));
  if (signal.aborted) return undefined;
  box = composer({ agent: name, chat: id, place: (each) => place(name, each), signal, onSent, onStop: () => cancel(...open()), question });
  if (!id) {
    turns.append(h("div", { class: "empty" },
      isGone && path[1] && h("p", null, "That chat has expired, or was deleted."),
      h("p", null, plain(to.description) || `Say something to ${name}.`),
      h("div", { class: "row" }, to.suggestions.map((text) => button(plain(text), () => box.send(text))))));
  }
  const whom = h("select", { onchange: () => ([isPicking, location.hash] = [true, address("chat", whom.value)]) }, members.map((each) => h("option", { selected: each === to }, each.name)));
  put(main, h("div", { class: "chat" },
    h("aside", { "aria-label": "Chats" }, h("h1", { class: "unseen" }, "Chat"),
      h("div", { class: "row" }, h("label", null, "Talk to", whom), button("New chat", () => (id ? (location.hash = address("chat", name)) : box.focus()))), list),
    h("div", { class: "card talk" }, health, log, box.node)));
  note();
  onChange();
  // The arrow keys change the choice at each step, so the focus must stay there.
  (isPicking ? whom : box).focus();
  isPicking = false;
  poll(signal, async () => refreshList().then(() => LIST_MS)).catch(complain);
  return poll(signal, async () => {
    const report = (await api(["agents"], { signal })).find((each) => each.name === name);
    const isDown = report && ["failing", "suspended"].includes(report.state);
    patch(health, isDown && report, () => isDown && (report.problems.length ? problems(report) : h("p", { class: "error" }, `${name} is suspended.`)));
    return HEALTH_MS;
  });
}
