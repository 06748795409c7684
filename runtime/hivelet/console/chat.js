// Shows the chat page. The gateway stores each conversation's turns, and this browser stores the list of conversations.
import { api, follow, namespace } from "./api.js";
import { showQuestions } from "./approvals.js";
import { asText, button, choice, complain, cost, duration, empty, h, link, patch, plain, put } from "./dom.js";
import { files, trouble } from "./run.js";

const KEPT_SESSIONS = 30;
const inSession = (session) => ({ area: "sessions", headers: { "Hivelet-Session": session.token } });
const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
// This hash is FNV-1a, because `crypto.subtle` is missing on a page without TLS.
const fingerprint = (value) =>
  String(new TextEncoder().encode(JSON.stringify(value)).reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n));
const turn = (role, text, ...more) => h("div", { class: `turn ${role}` }, h("p", null, plain(text)), more);

/** Returns a reply's node, which fills in as its run progresses, and a promise of the run's end. */
function reply(id, signal, scroll) {
  const [text, status, questions, rest] = [h("p"), h("p", { class: "muted" }), h("div", { class: "stack" }), h("div")];
  const node = h("div", { class: "turn assistant", "aria-busy": "true" }, text, questions, rest, status);
  let [draft, progress] = ["", "Working..."];
  const done = follow(id, signal, (detail) => {
    for (const { kind, task, text } of detail.news) {
      if (kind === "progress") progress = text;
      else if (task === id && (kind === "draft" || kind === "token")) draft = (kind === "token" ? draft : "") + text;
    }
    const spent = detail.ended && [duration(detail.ended - detail.created), cost(detail.usage)].filter(Boolean).join(" · ");
    scroll(() => {
      put(text, plain(detail.result === null ? draft : asText(detail.result)));
      showQuestions(questions, detail.questions);
      patch(rest, [detail.state, detail.holdup], () => [trouble(detail), files(detail)]);
      put(status, spent || (detail.questions.length ? "Waiting." : plain(progress)), " · ", link("See the run", "runs", id));
    });
    node.ariaBusy = String(!detail.ended && !detail.questions.length);
    return !detail.ended;
  });
  return [node, done];
}

export async function chat({ main, signal, overview, id }) {
  const members = overview.members.filter((each) => each.callable);
  const to = members.find((each) => each.name === id) ?? members.find((each) => each.kind === "Swarm") ?? members[0];
  if (!to) return put(main, h("h1", null, "Chat"), empty(`${namespace()} has no Agent or Swarm that you may call.`));

  const key = JSON.stringify([overview.user, namespace(), to.name]);
  const stored = () => JSON.parse(localStorage[key] ?? "[]");
  const store = (sessions) => (localStorage[key] = JSON.stringify(sessions.slice(0, KEPT_SESSIONS)));
  const [list, log] = [h("ul", { class: "sessions" }), h("div", { class: "log", role: "log", "aria-label": "Conversation", tabindex: 0 })];
  let [session, shown] = [null, new AbortController()];

  function scroll(change) {
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
    change();
    if (atEnd) log.scrollTop = log.scrollHeight;
  }

  const drop = (gone) => store(stored().filter((each) => each.token !== gone.token));
  const note = (changes) => store([Object.assign(session, changes), ...stored().filter((each) => each.token !== session.token)]);

  function showSessions() {
    const end = (each) => async () => {
      await api([], { ...inSession(each), method: "DELETE" }).catch((error) => error.status === 404 || Promise.reject(error));
      drop(each);
      await (each.token === session?.token ? open(null) : showSessions());
    };
    put(list, stored().map((each) => h("li", null,
      button(plain(each.title), () => open(each), { "aria-current": String(each.token === session?.token) }),
      button("×", end(each), { "aria-label": `Delete the chat ${each.title}` }))));
  }

  async function showReply(run, own) {
    const [node, done] = reply(run, own, scroll);
    scroll(() => log.append(node));
    await done;
    if (!own.aborted) note({ running: null });
  }

  async function open(wanted) {
    shown.abort();
    const own = AbortSignal.any([signal, (shown = new AbortController()).signal]);
    // A message sent before the chat has loaded would start another chat, and could repeat one whose reply was lost.
    submit.disabled = true;
    // The running turn is fetched before the history, because the history includes that turn once it has completed.
    const unseen = wanted?.running && (await api(["runs", wanted.running.id], { signal: own }).catch(() => null));
    const found = wanted && (await api([], { ...inSession(wanted), signal: own }).catch((error) => {
      if (error.status !== 404) throw error;
      drop(wanted);
    }));
    session = found ? wanted : null;
    showSessions();
    put(log, found ? found.history.map((each) => turn(each.role, each.content)) : h("div", { class: "empty" },
      h("p", null, plain(to.description) || `Say something to ${to.name}.`),
      h("div", { class: "row" }, to.suggestions.map((text) => button(plain(text), () => send(text))))));
    log.scrollTop = log.scrollHeight;
    message.focus();
    submit.disabled = false;
    if (found && unseen && unseen.state !== "completed") {
      log.append(turn("user", wanted.running.text));
      submit.disabled = true;
      showReply(unseen.id, own).catch(complain).finally(() => own.aborted || (submit.disabled = false));
    }
  }

  async function send(text) {
    if (submit.disabled || !(text.trim() || attached.files.length)) return;
    const [own, uploads] = [AbortSignal.any([signal, shown.signal]), Object.create(null)];
    submit.disabled = true;
    try {
      for (const file of attached.files) {
        uploads[file.name] = (await api([to.name], { area: "files", body: file, signal: own })).url.split("/").pop();
      }
      if (!session) {
        const { token, contextId } = await api([], { area: "sessions", body: { agent: to.name }, signal: own });
        session = { token, contextId, title: text.slice(0, 60) || "Files" };
        put(log);
      }
      // A message keeps its id until its run is known, even across a reload. Sending it again therefore starts no
      // second run.
      const content = fingerprint([text, ...[...attached.files].map(({ name, size, lastModified }) => [name, size, lastModified])]);
      if (session.unsure?.content !== content) note({ unsure: { id: newId(), content } });
      const run = await api(["runs"], { body: { id: session.unsure.id, to: to.name, input: { text }, context: session.contextId, uploads }, signal: own });
      // The typed text is cleared only after the run has been accepted.
      if (message.value === text) message.value = "";
      attached.value = "";
      note({ unsure: null, running: { id: run, text: text.slice(0, 2000) } });
      showSessions();
      log.append(turn("user", text, Object.keys(uploads).map((name) => h("small", null, plain(name)))));
      log.scrollTop = log.scrollHeight;
      message.focus();
      await showReply(run, own);
    } finally {
      if (!own.aborted) submit.disabled = false;
    }
  }

  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  };
  const message = h("textarea", { rows: 2, "aria-label": "Message", placeholder: `Message ${to.name}`, onkeydown });
  const attached = h("input", { type: "file", multiple: true, "aria-label": "Attach files" });
  const submit = h("button", { class: "primary", onclick: () => send(message.value).catch(complain) }, "Send");
  const whom = choice("Talk to", members.map((each) => each.name), (event) => (location.hash = `#/chat/${event.target.value}`));
  whom.lastChild.value = to.name;
  put(main, h("div", { class: "chat" },
    h("aside", { "aria-label": "Chats" }, h("h1", { class: "unseen" }, "Chat"), h("div", { class: "row" }, whom, button("New chat", () => open(null))), list),
    h("div", { class: "card talk" }, log, message, h("div", { class: "row" }, attached, submit))));
  await open(stored()[0]);
}
