// The box in which a message is written. Its draft outlasts a change of page, and its text also a reload.
import { api } from "./api.js";
import { button, complain, dismiss, h, newId, plain, put, sentence } from "./dom.js";
import { size } from "./files.js";

const UNSURE = "This message may not have arrived. Send it again: it will not run twice.";
const attachments = new Map();

/** Returns a name that no other attachment has. Every pasted screenshot is called `image.png`. */
function freeName(name, files) {
  let free = name;
  for (let number = 2; files.has(free); number++) free = name.replace(/(\.[^.]*)?$/, `-${number}$1`);
  return free;
}

/** `place` names the draft. `onSent` gets each accepted message with its run and its chat, and `onStop` stops the reply.
 * `question` returns the card of a question that the next message answers, if the agent has asked one. */
export function composer({ agent, chat, place, signal, onSent, onStop, question }) {
  let key = `draft ${place(chat)}`;
  const draft = JSON.parse(sessionStorage[key] ?? "{}");
  const files = attachments.get(key) ?? new Map();
  const [chips, failure] = [h("ul", { class: "chips", "aria-label": "Attachments" }), h("p", { class: "error", role: "alert" })];

  function keep() {
    attachments.set(key, files);
    try {
      sessionStorage[key] = JSON.stringify(Object.assign(draft, { text: message.value }));
    } catch {
      put(failure, "This draft is too long to be kept if you leave the page.");
    }
  }

  function showFiles() {
    const remove = (name) => () => message.focus(showFiles(files.delete(name)));
    put(chips, [...files].map(([name, file]) => h("li", null, `${plain(name)} `, h("small", null, size(file.size)),
      button("×", remove(name), { class: "quiet", "aria-label": `Remove ${name}` }))));
    keep();
  }

  const attach = (added) => showFiles([...added].forEach((file) => files.set(freeName(file.name, files), file)));

  async function post(text, sent) {
    const uploads = Object.create(null);
    for (const [name, file] of sent) uploads[name] = (await api([agent], { area: "files", body: file })).url.split("/").pop();
    // A message keeps its id until its run is known, even across a reload. Sending it again then starts no second run.
    const content = JSON.stringify([text, [...sent].map(([name, file]) => [name, file.size])]);
    if (draft.unsure?.content !== content) draft.unsure = { id: newId(), content };
    draft.chat = chat ?? draft.chat ?? newId();
    keep();
    return api(["runs"], { body: { id: draft.unsure.id, to: agent, input: { text: text.toWellFormed() }, context: draft.chat, is_kept: true, uploads } });
  }

  /** Sends a message. What was typed or attached is cleared only after the run has been accepted. */
  async function send(text = message.value, sent = new Map(files)) {
    if (submit.disabled || !(text.trim() || sent.size)) return;
    submit.disabled = true;
    put(failure, dismiss() && null);
    try {
      if (!sent.size && text === message.value && question()) {
        await question().answer(text);
        message.value = "";
        message.focus();
        return keep();
      }
      const run = await post(text, sent);
      if (message.value === text) message.value = "";
      for (const [name, file] of sent) if (files.get(name) === file) files.delete(name);
      sessionStorage.removeItem(key);
      attachments.delete(key);
      [chat, key, draft.unsure] = [draft.chat, `draft ${place(draft.chat)}`, null];
      showFiles();
      if (!signal.aborted) onSent({ run, chat, text, files: sent });
    } catch (error) {
      if (error.status >= 500) complain(error);
      put(failure, error.status >= 500 ? UNSURE : sentence(error.message));
    } finally {
      submit.disabled = false;
    }
  }

  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  const taking = (source) => (event) => {
    // A table that is copied from a spreadsheet also comes as a picture, and its text is what was meant.
    if (!event[source].files.length || event[source].types.includes("text/html") && event[source].types.includes("text/plain")) return;
    event.preventDefault();
    attach(event[source].files);
  };
  const message = h("textarea", { rows: 2, "aria-label": "Message", placeholder: `Message ${agent}`, onkeydown, oninput: () => keep(put(failure)), onpaste: taking("clipboardData") });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => (picker.value = attach(picker.files) ?? "") });
  const submit = h("button", { class: "primary", onclick: () => send() }, "Send");
  const stop = button("Stop", () => onStop().then(() => message.focus()), { hidden: true });
  const node = h("div", { class: "composer", ondragover: (event) => event.preventDefault(), ondrop: taking("dataTransfer") },
    failure, chips, message, h("div", { class: "row" }, button("Attach files", () => picker.click()), picker, h("span", { class: "gap" }), stop, submit));
  function update(isRunning) {
    stop.hidden = !isRunning;
    message.placeholder = question() ? "Answer the question" : `Message ${agent}`;
  }

  message.value = draft.text ?? "";
  showFiles();
  return { node, send, focus: () => message.focus(), update };
}
