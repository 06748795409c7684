// Shows files for download, and pictures inline.
import { fetchFile } from "./api.js";
import { button, h, plain } from "./dom.js";
import { save } from "./texts.js";

const PICTURES = { png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp", svg: "image/svg+xml" };
const [PICTURE_BYTES, MOST_PICTURES] = [16 * 2 ** 20, 20];
const typeOf = (name) => PICTURES[name.split(".").pop().toLowerCase()];

export function size(bytes) {
  const unit = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${(bytes / 1024 ** unit).toFixed(unit ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
}

const nearing = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    nearing.unobserve(target);
    target.dispatchEvent(new Event("near"));
  }
});

/** Calls `load` once the node is in view. A long chat would otherwise fetch all that it has at once. */
export function whenSeen(node, load) {
  node.addEventListener("near", load);
  nearing.observe(node);
  return node;
}

export const isPicture = (name, bytes) => Boolean(typeOf(name)) && bytes <= PICTURE_BYTES;

/** Shows a picture as a `data:` URL. Unlike a blob's, that has no origin, so a script in an SVG gets nothing. */
export function picture(name, read, alt = name) {
  const node = h("img", { alt: plain(alt), class: "picture" });
  return whenSeen(node, async () => {
    const reader = Object.assign(new FileReader(), { onload: () => (node.src = reader.result) });
    reader.readAsDataURL(new Blob([await read(name).catch(() => "")], { type: typeOf(name) }));
  });
}

/** Lists files by their names and sizes. `read` fetches one, and `shown` has the pictures that a text shows already. */
export function fileList(sizes, read, shown = new Set()) {
  const names = Object.keys(sizes);
  const pictures = names.filter((name) => isPicture(name, sizes[name]) && !shown.has(name)).slice(0, MOST_PICTURES);
  const download = (name) => button([`↓ ${plain(name)} `, h("small", null, size(sizes[name]))], async () => save(await read(name), name.split("/").pop()));
  return names.length > 0 && h("div", { class: "files" }, pictures.map((name) => picture(name, read)), h("div", { class: "row" }, names.map(download)));
}

export const filesOf = (run) => (name) => fetchFile([run.to, run.id, name], { area: "files" });
