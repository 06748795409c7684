// The gateway's routes, with the user's own token. That stays in this tab, and is never a cookie.
import { complain, h, parse, put } from "./dom.js";

export const namespace = () => sessionStorage.namespace || "default";
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

async function ask(path, { area = "api", method, body, query = {}, headers, signal } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "" && value != null));
  const url = `../${area}/${[namespace(), ...path].map(encodeURIComponent).join("/")}${given.size ? `?${given}` : ""}`;
  const reply = await fetch(url, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: { "Hivelet-Token": encodeURI(sessionStorage.token ?? ""), ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch((error) => {
    throw error.name === "AbortError" ? error : Object.assign(Error("The gateway does not answer."), { status: 503 });
  });
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => ({}));
  if (reply.status === 401) dispatchEvent(new Event("refused"));
  throw Object.assign(Error(said.message ?? `The gateway answered with status ${reply.status}.`), { status: reply.status });
}

export const api = async (path, options) => parse(await (await ask(path, options)).text());

export async function download(run, name) {
  const reply = await ask([run.to, run.id, name], { area: "files" });
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Repeats `work`, which gives the milliseconds until the next time, or nothing. It sits out an outage. */
export async function poll(signal, work) {
  for (let failed = false; !signal.aborted; ) {
    try {
      const ms = await work();
      if (failed) put(document.getElementById("alert"));
      if (ms === undefined) return;
      failed = false;
      await pause(ms);
      while (document.hidden && !signal.aborted) await pause(250);
    } catch (error) {
      if (!(error.status >= 500)) throw error;
      complain(error);
      failed = true;
      await pause(1000);
    }
  }
}

export function follow(id, signal, hear) {
  let after = 0;
  return poll(signal, async () => {
    const story = await api(["runs", id], { query: { after }, signal });
    after = story.logged;
    // A large run is asked for less often.
    return hear(story) !== false && story.open ? 30 + story.tasks.length : undefined;
  });
}
