// Calls the gateway's routes with the user's own token. A pasted token stays in this tab.
// After single sign-on, the token is in a cookie that scripts cannot read, and the header only says so.
import { complain, h, parse, put } from "./dom.js";

export const IN_COOKIE = "cookie";
export const namespace = () => sessionStorage.namespace || localStorage.namespace || "default";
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
  const problem = await reply.json().catch(() => ({}));
  if (reply.status === 401) dispatchEvent(new Event("refused"));
  throw Object.assign(Error(problem.message ?? `The gateway answered with status ${reply.status}.`), { status: reply.status });
}

export const api = async (path, options) => parse(await (await ask(path, options)).text());

/** Says whether the gateway offers single sign-on, and whether this browser has used it. `hivelet console` has none. */
export const signInStatus = () =>
  fetch("../auth/status", { cache: "no-store" }).then((reply) => (reply.ok ? reply.json() : {}), () => ({}));

export async function endSingleSignOn() {
  const reply = await fetch("../auth/logout", { method: "POST", headers: { "Hivelet-Token": IN_COOKIE } }).catch(() => {});
  if (!reply?.ok) throw Error("You are still signed in, because the gateway does not answer. Try again.");
}

export async function download(run, name) {
  const reply = await ask([run.to, run.id, name], { area: "files" });
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Repeats `work`, which returns the milliseconds until the next call, or nothing to stop. It retries in an outage. */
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

/** Calls `onUpdate` with the run's details after each change, until the run ends or `onUpdate` returns false. */
export function follow(id, signal, onUpdate) {
  let after = 0;
  return poll(signal, async () => {
    const run = await api(["runs", id], { query: { after }, signal });
    after = run.logged;
    // A run with many tasks is polled less often.
    return onUpdate(run) !== false && run.open ? 30 + run.tasks.length : undefined;
  });
}
