// Shows Markdown. The gateway parses it into a tree, and this builds the nodes, so no text is ever parsed as HTML.
import { api, pause } from "./api.js";
import { button, h, plain, put } from "./dom.js";
import { isPicture, picture } from "./files.js";
import { copyButton, save } from "./texts.js";

const TAGS = new Set(["p", "ul", "ol", "li", "blockquote", "hr", "br", "em", "strong", "s", "code", "thead", "tbody", "tr"]);
const [BATCH_CHARACTERS, BATCH_TEXTS, MOST_CHARACTERS, STREAM_MS] = [30000, 200, 200000, 120];
const HAS_MARKUP = /[*_`#|[<>~\\&]|^\s*([-+=]|\d+[.)])|^( {4}|\t)/m;
const BARE_URL = /(https?:\/\/(?:[^\s<>"()]|\([^\s<>"()]*\))+(?<![.,;:!?\]']))/;
const CHECKBOXES = { "[ ] ": "☐ ", "[x] ": "☑ " };
const waiting = [];
let isSending = false;

/** Sends the waiting texts, the last first, because those are at the end of a chat. A text that fails stays plain. */
async function send() {
  while (waiting.length) {
    const batch = [waiting.pop()];
    for (let size = batch[0].text.length; waiting.length && batch.length < BATCH_TEXTS; batch.push(waiting.pop())) {
      if ((size += waiting.at(-1).text.length) > BATCH_CHARACTERS) break;
    }
    const trees = await api(["markdown"], { body: { texts: batch.map((each) => each.text.toWellFormed()) } }).catch(() => []);
    batch.forEach((each, index) => each.resolve(trees[index]));
  }
  isSending = false;
}

const parsed = (text) =>
  new Promise((resolve) => {
    if (text.length > MOST_CHARACTERS) return resolve(undefined);
    waiting.push({ text, resolve });
    if (!isSending) queueMicrotask(send, (isSending = true));
  });

const external = (href, ...children) => h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
const withLinks = (text) => plain(text).split(BARE_URL).map((part, index) => (index % 2 ? external(part, part) : part));
const textOf = (node) => (typeof node === "string" ? node : node.slice(2).map(textOf).join(""));
const asPlain = (text) => h("p", { class: "plain" }, withLinks(text));

/** Returns the name of the run's file that an address stands for. Models write such an address in several ways. */
function fileAt(address, files) {
  if (/^(https?:|\/\/)/i.test(address)) return undefined;
  const path = `/${address.replace(/^\w+:/, "").replace(/(%[0-9a-f]{2})+/gi, (each) => new URLSearchParams(`a=${each}`).get("a"))}`;
  return Object.keys(files.sizes).filter((name) => path.endsWith(`/${name}`)).sort((one, other) => other.length - one.length)[0];
}

function image({ src }, alt, files) {
  const name = fileAt(src, files);
  if (name && isPicture(name, files.sizes[name])) return files.shown.add(name) && picture(name, files.read, alt || name);
  if (/^data:image\/(png|jpeg|gif|webp);/.test(src)) return h("img", { src, alt, class: "picture" });
  // Loading a remote image would send its address, and whatever a model has put there, to another host.
  return h("span", { class: "muted" }, `[Image not loaded: ${plain(alt)} `, /^https?:/i.test(src) ? external(src, plain(src)) : plain(src), "]");
}

function build(node, files, inLink = false) {
  if (typeof node === "string") return inLink ? plain(node) : withLinks(node);
  const [tag, attributes, ...children] = node;
  if (tag === "pre") {
    const head = h("div", { class: "row tight" }, h("small", null, plain(attributes.language)), copyButton(children[0], "Copy the code"));
    return h("div", { class: "code" }, head, h("pre", { tabindex: 0 }, plain(children[0])));
  }
  if (tag === "li" && typeof children[0] === "string") children[0] = children[0].replace(/^\[[ x]\] /, (box) => CHECKBOXES[box]);
  if (tag === "img") return image(attributes, textOf(node), files);
  const inner = children.map((child) => build(child, files, inLink || tag === "a" || tag === "code"));
  if (tag === "a") {
    const name = fileAt(attributes.href, files);
    if (name) return button(inner, async () => save(await files.read(name), name.split("/").pop()), { class: "link" });
    return /^(https?|mailto):/i.test(attributes.href) ? external(attributes.href, inner) : inner;
  }
  if (tag === "table") return h("div", { class: "scrolls", tabindex: 0 }, h("table", null, inner));
  if (tag === "th" || tag === "td") return h(tag, { "data-align": attributes.style?.split(":")[1] }, inner);
  // The page has its own headings, which those of a reply must not outrank.
  if (/^h[1-6]$/.test(tag)) return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, null, inner);
  return TAGS.has(tag) ? h(tag, { start: attributes.start }, inner) : inner;
}

const noFiles = () => ({ sizes: {}, shown: new Set() });

/** Returns a node for a Markdown text, with `show` for a finished text and `stream` for one that is still growing. */
export function markdown() {
  const node = h("div", { class: "markdown" });
  let [wanted, settled, blocks, version, isStreaming] = ["", "", [], 0, false];

  /** Parses only the end of a growing text. Its last two blocks may still change, and the earlier ones stay. */
  async function catchUp() {
    isStreaming = true;
    for (let [text, own] = ["", version]; own === version && text !== wanted; await pause(STREAM_MS)) {
      if (!(text = wanted).startsWith(settled)) [settled, blocks] = ["", []];
      const rest = text.slice(settled.length);
      const tree = HAS_MARKUP.test(rest) ? await parsed(rest) : undefined;
      if (own !== version) break;
      // During an outage, what is formatted stays so.
      if (!tree && HAS_MARKUP.test(rest) && rest.length <= MOST_CHARACTERS && node.firstChild) continue;
      const nodes = tree?.map(([, each]) => h("div", null, build(each, noFiles()))) ?? [asPlain(rest)];
      for (const child of [...node.children].slice(blocks.length)) child.remove();
      node.append(...nodes);
      if (tree?.length > 2) {
        blocks.push(...nodes.slice(0, -2));
        settled += `${rest.split("\n").slice(0, tree.at(-2)[0]).join("\n")}\n`;
      }
    }
    isStreaming = false;
  }

  function stream(text) {
    wanted = text.replace(/\r\n?/g, "\n");
    if (!isStreaming) catchUp();
  }

  /** Returns the names of the files that the text shows as pictures. */
  async function show(text, { sizes = {}, read } = {}) {
    const [own, files] = [++version, { sizes, read, shown: new Set() }];
    if (!node.firstChild) put(node, asPlain(text));
    const tree = HAS_MARKUP.test(text) ? await parsed(text) : undefined;
    if (own === version) put(node, tree?.map(([, each]) => h("div", null, build(each, files))) ?? asPlain(text));
    return files.shown;
  }

  return { node, show, stream };
}
