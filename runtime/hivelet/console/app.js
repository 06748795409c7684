// Signs the user in, and shows the page that the URL names.
import { agents } from "./agents.js";
import { IN_COOKIE, api, endSingleSignOn, namespace, poll, signInStatus } from "./api.js";
import { approvals } from "./approvals.js";
import { audit } from "./audit.js";
import { chat } from "./chat.js";
import { badge, button, complain, dismiss, h, link, patch, put } from "./dom.js";
import { cost } from "./cost.js";
import { models } from "./models.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { query, setQuery } from "./url.js";

const PAGES = { chat, runs, approvals, cost, agents, models, audit };
const THEMES = { auto: "light", light: "dark", dark: "auto" };
const [main, nav, account] = ["main", "nav", "#account"].map((each) => document.querySelector(each));
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let leaving = new AbortController();

// A link that opens in a new tab gets the token from a tab that is signed in, so that the token is never on the disk.
const tabs = new BroadcastChannel("hivelet");
let asksTabs = true;
tabs.onmessage = ({ data: { token } }) => {
  if (!token) return sessionStorage.token && tabs.postMessage({ token: sessionStorage.token });
  if (asksTabs && !sessionStorage.token) enter({ token, namespace: namespace() });
};

function themes() {
  const show = () => {
    document.documentElement.dataset.theme = localStorage.theme ?? "auto";
    put(node, `Theme: ${document.documentElement.dataset.theme}`);
  };
  const node = button("", () => show((localStorage.theme = THEMES[localStorage.theme] ?? "light")));
  show();
  return node;
}

const submitted = (work) => (event) => {
  event.preventDefault();
  work(Object.fromEntries(new FormData(event.target)));
};

function enter({ token = sessionStorage.token, namespace }) {
  Object.assign(sessionStorage, { token: token.trim(), namespace: namespace.trim() });
  localStorage.namespace = sessionStorage.namespace;
  asksTabs = false;
  setQuery({ namespace: null });
  route();
}

function goToProvider({ namespace }) {
  Object.assign(sessionStorage, { namespace: namespace.trim(), page: location.hash });
  location.assign("../auth/login");
}

async function signIn(why) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  sessionStorage.removeItem("token");
  patch(nav, null, () => []);
  patch(account, null, themes);
  put(main);
  const { sso, signedIn } = await signInStatus();
  if (signal.aborted) return;
  if (signedIn && !why) {
    if (sessionStorage.page) history.replaceState(null, "", sessionStorage.page);
    sessionStorage.removeItem("page");
    return enter({ token: IN_COOKIE, namespace: namespace() });
  }
  if (asksTabs) tabs.postMessage({});
  const place = () => h("label", null, "Namespace", h("input", { name: "namespace", value: namespace(), required: true }));
  const withToken = h("form", { onsubmit: submitted(enter) },
    h("p", null, h("code", null, "hivelet console"), " signs you in. Or paste the token of ",
      h("code", null, "hivelet token"), ", of ", h("code", null, "hivelet dev"), ", or of your identity provider."),
    h("label", null, "Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
    place(),
    h("button", { class: sso ? null : "primary" }, "Sign in"));
  put(main, h("div", { class: "card narrow" },
    h("h1", null, "Sign in"),
    why && h("p", { class: "error", role: "alert" }, why),
    sso && h("form", { onsubmit: submitted(goToProvider) },
      place(), h("button", { class: "primary" }, "Continue with single sign-on")),
    sso ? h("details", null, h("summary", null, "Use a token"), withToken) : withToken));
  main.querySelector("input").focus();
}

async function signOut() {
  asksTabs = false;
  if ((await signInStatus()).signedIn || sessionStorage.token === IN_COOKIE) {
    // Requests that are under way would be refused, and say that the sign-in has expired.
    leaving.abort();
    await endSingleSignOn();
  }
  for (const name of Object.keys(sessionStorage)) if (name.startsWith("draft ")) sessionStorage.removeItem(name);
  await signIn();
}

function frame({ user, may_audit }, page, signal) {
  patch(account, [user, namespace()], () => [
    h("form", { onsubmit: submitted(enter) },
      h("input", { name: "namespace", value: namespace(), "aria-label": "Namespace", title: "Namespace", size: 12 })),
    themes(),
    button("Sign out", () => signOut().catch(complain), { title: user }),
  ]);
  patch(nav, [may_audit], () => Object.keys(PAGES).filter((name) => may_audit || name !== "audit").map((name) => link([titled(name), h("span")], name)));
  for (const each of nav.children) each.ariaCurrent = each.hash === `#/${page}` ? "page" : null;
  poll(signal, async () => {
    const { length } = (await api(["questions"], { signal })).filter((each) => each.may_answer);
    put(nav.querySelector("[href$=approvals] span"), length && badge("input-required", String(length)));
    return 3000;
  }).catch(complain);
}

async function route() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) {
    history.replaceState(null, "", "#/chat");
    return enter({ token: given.get("token"), namespace: given.get("namespace") ?? "default" });
  }
  if (given.has("namespace")) {
    history.replaceState(null, "", "#/chat");
    localStorage.namespace = sessionStorage.namespace = given.get("namespace");
  }
  if (query().namespace) sessionStorage.namespace = query().namespace;
  dismiss();
  if (!sessionStorage.token) return signIn();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  try {
    const [, name, ...path] = location.hash.split("?")[0].split("/").map(decodeURIComponent);
    const page = Object.hasOwn(PAGES, name) ? name : "chat";
    // An address that is passed on must lead to the same namespace.
    setQuery({ namespace: namespace() === "default" ? null : namespace() });
    put(main);
    let overview;
    await poll(signal, async () => {
      overview = await api([], { signal }).catch((error) => {
        // The header is still drawn, so that the user can choose another namespace.
        if (!signal.aborted) frame({ user: "" }, page, AbortSignal.abort());
        throw error;
      });
    });
    if (signal.aborted) return;
    frame(overview, page, signal);
    document.title = `${titled(page)} · Hivelet`;
    put(main).focus({ preventScroll: true });
    await (page === "runs" && path[0] ? run : PAGES[page])({ main, signal, overview, path });
  } catch (error) {
    if (error instanceof URIError) put(main, h("h1", null, "There is no such page"));
    else if (!signal.aborted) complain(error);
  }
}

addEventListener("hashchange", route);
addEventListener("refused", () => {
  const { token } = sessionStorage;
  asksTabs = false;
  if (token) signIn(token === IN_COOKIE ? "Your sign-in has ended." : "That token is wrong, or it has expired.");
});
document.getElementById("skip").addEventListener("click", () => (main.querySelector("textarea") ?? main).focus());
route();
