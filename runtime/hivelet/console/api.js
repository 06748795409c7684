// Calls the gateway's routes with the user's own token. A pasted token stays in this browser's open tabs.
// After single sign-on, the token is in a cookie that scripts cannot read, and the header only says so.
import { complain, dismissOutage, parse } from "./dom.js";

export const IN_COOKIE = "cookie";
export const namespace = () => sessionStorage.namespace || localStorage.namespace || "default";
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

function noAnswer(error) {
  throw error.name === "AbortError" ? error : Object.assign(Error("The gateway does not answer."), { status: 503 });
}

async function ask(path, { area = "api", method, body, query = {}, headers, signal } = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "" && value != null));
  const url = `../${area}/${[namespace(), ...path].map(encodeURIComponent).join("/")}${given.size ? `?${given}` : ""}`;
  const reply = await fetch(url, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: { "Hivelet-Token": encodeURI(sessionStorage.token ?? ""), ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch(noAnswer);
  if (reply.ok) {
    dismissOutage();
    return reply;
  }
  const problem = await reply.json().catch(() => ({}));
  if (reply.status === 401) dispatchEvent(new Event("refused"));
  throw Object.assign(Error(problem.message ?? `The gateway answered with status ${reply.status}.`), { status: reply.status });
}

export const api = async (path, options) => parse(await (await ask(path, options)).text().catch(noAnswer));

/** Says whether the gateway offers single sign-on, and whether this browser has used it. `hivelet console` has none. */
export const signInStatus = () =>
  fetch("../auth/status", { cache: "no-store" }).then((reply) => (reply.ok ? reply.json() : {}), () => ({}));

export async function endSingleSignOn() {
  const reply = await fetch("../auth/logout", { method: "POST", headers: { "Hivelet-Token": IN_COOKIE } }).catch(() => {});
  if (!reply?.ok) throw Error("You are still signed in, because the gateway does not answer. Try again.");
}

export const fetchFile = async (path, options) => (await ask(path, options)).blob().catch(noAnswer);

/** Repeats `work`, which returns the milliseconds until the next call, or nothing to stop. It retries in an outage. */
export async function poll(signal, work) {
  while (!signal.aborted) {
    try {
      const ms = await work();
      if (ms === undefined) return;
      await pause(ms);
      while (document.hidden && !signal.aborted) await pause(250);
    } catch (error) {
      if (!(error.status >= 500 || error.status === 429)) throw error;
      if (error.status !== 429) complain(error);
      await pause(1000);
    }
  }
}

/** Returns a function that ends its earlier poll, and starts one of `work`, which gets that poll's signal. */
export function poller(signal) {
  let latest = new AbortController();
  return (work) => {
    latest.abort();
    const own = AbortSignal.any([signal, (latest = new AbortController()).signal]);
    poll(own, async () => work(own)).catch(complain);
  };
}

/**
 * Calls `onUpdate` with the run's details after each change, until it has ended and its cost is known, or `onUpdate` returns false.
 * With `streams`, the news also have the model's text while it is being written.
 */
export function follow(id, signal, onUpdate, { streams = false } = {}) {
  let run;
  return poll(signal, async () => {
    const text = streams ? { draft: run?.draft[0] ?? 0, draft_length: run?.draft[1] } : {};
    // If only the model's text has changed, the reply has nothing else.
    run = { ...run, ...(await api(["runs", id], { query: { after: run?.logged ?? 0, ...text }, signal })) };
    if (onUpdate(run) === false) return undefined;
    // A run with many tasks is polled less often.
    return run.open ? 30 + run.tasks.length : run.settling ? 300 : undefined;
  });
}
