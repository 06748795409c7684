// Shows texts that may be long, errors, and arguments that a person must read exactly.
import { button, h, plain, put, sentence } from "./dom.js";

const SHOWN_CHARACTERS = 20000;
const FOLDED_LINES = 16;
const INVISIBLE = /(?![ \n\t])[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Z}\u2800\ufff9-\ufffb]/u;
const INVISIBLE_OR_ESCAPE = new RegExp(String.raw`\\u[0-9a-f]{4}|\\U000[0-9a-f]{5}|${INVISIBLE.source}`, "gu");
const MOST_MARKS = 2000;

export function save(blob, name) {
  // With another type, a browser could show the file, and it would then be a page of the console's own origin.
  const href = URL.createObjectURL(new Blob([blob], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page without TLS has no `navigator.clipboard`.
  addEventListener("copy", (event) => event.preventDefault() || event.clipboardData.setData("text/plain", text), { once: true });
  document.execCommand("copy");
}

export const copyButton = (text, label) =>
  button("Copy", async (node) => {
    await copy(text);
    put(node, "Copied");
    setTimeout(() => put(node, "Copy"), 1500);
  }, { class: "quiet", "aria-label": label });

/** Returns a text in which each character that cannot be seen is a marked escape. The gateway may have escaped it. */
export function exactly(text) {
  const parts = [];
  let [end, marks] = [0, 0];
  for (const { 0: found, index } of text.matchAll(INVISIBLE_OR_ESCAPE)) {
    if (found[0] === "\\" && !INVISIBLE.test(String.fromCodePoint(parseInt(found.slice(2), 16)))) continue;
    const code = found.codePointAt(0).toString(16);
    const escape = found[0] === "\\" ? found : code.length > 4 ? `\\U${code.padStart(8, "0")}` : `\\u${code.padStart(4, "0")}`;
    if (marks++ < MOST_MARKS) parts.push(text.slice(end, index), h("mark", { title: "A character that cannot be seen" }, escape), "");
    else parts[parts.length - 1] += text.slice(end, index) + escape;
    end = index + found.length;
  }
  return [parts, text.slice(end)];
}

/** Shows a text. A long one is folded, and can be expanded or downloaded. `whole` fetches the rest, if this is its start. */
export function block(text, { name = "text", draw = plain, whole, kind = "" } = {}) {
  const isLong = whole || text.length > 100 * FOLDED_LINES || text.split("\n", FOLDED_LINES + 1).length > FOLDED_LINES;
  const pre = h("pre", { class: `${kind} ${isLong ? "folded" : ""}`, tabindex: isLong ? 0 : null }, draw(text.slice(0, SHOWN_CHARACTERS)));
  if (!isLong) return pre;
  const all = async () => (whole ? (text = await whole().then((found) => ((whole = null), found))) : text);
  const toggle = async (node) => {
    const opens = pre.classList.contains("folded");
    put(pre, draw(opens ? await all() : text.slice(0, SHOWN_CHARACTERS))).classList.toggle("folded", !opens);
    put(node, opens ? "Show less" : "Show all");
  };
  return h("div", null, pre, h("div", { class: "row tight" },
    button("Show all", toggle, { class: "quiet" }),
    button("Download", async () => save(await all(), `${name}.txt`), { class: "quiet" })));
}

export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Returns JSON with indentation, or the text as it is if it is not JSON. Numbers keep their digits. */
export function indented(text) {
  if (text.length < 80 || !isJson(text)) return text;
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + line(depth++);
    if (token === "}" || token === "]") return line(depth--) + token;
    return token === "," ? `,${line()}` : token === ":" ? ": " : token.trim() && token;
  });
}

// The messages of these quote a library, a server or a traceback. Any other is in Hivelet's own words.
const QUOTING = ["AgentError", "ModelError", "ToolError", "TooLarge"];
const SENTENCE_CHARACTERS = 200;

function lead({ reason, message }) {
  const text = message.replace(/^(Task `[^`]*`: )+/, "");
  if (!text) return `A task failed with ${reason}.`;
  if (!QUOTING.includes(reason) && text.length <= 2500 && !text.includes("\n  File ")) {
    return reason === "BudgetExceeded" ? `A budget or a cap does not cover this. ${text}` : text;
  }
  const [first] = text.match(/^.*?(?:[.!?](?=\s)|$)/m);
  const cut = first.length > SENTENCE_CHARACTERS ? `${first.slice(0, SENTENCE_CHARACTERS)}...` : first;
  return reason === "AgentError" && /^[\w.]+(:|$)/.test(cut) ? `The agent's code raised ${cut}` : cut;
}

/** Shows an error as one sentence. What a library or a server has said is folded away. */
export function problem(error, detail = "") {
  const [said, whole] = [lead(error), `${error.reason}: ${error.message}`];
  const more = detail || (!said.includes(error.message) && whole);
  return h("div", { class: "problem", "data-reason": error.reason },
    h("p", null, sentence(said)),
    more && h("details", null, h("summary", null, "Details"), block(more, { name: "error" })));
}
