// Signs the user in, and shows the page that the URL names.
import { agents } from "./agents.js";
import { IN_COOKIE, api, endSingleSignOn, namespace, poll, signInStatus } from "./api.js";
import { approvals } from "./approvals.js";
import { audit } from "./audit.js";
import { chat } from "./chat.js";
import { badge, button, complain, h, link, patch, put } from "./dom.js";
import { models } from "./models.js";
import { run } from "./run.js";
import { runs } from "./runs.js";

const PAGES = { chat, runs, approvals, agents, models, audit };
const THEMES = { auto: "light", light: "dark", dark: "auto" };
const [main, nav, account, alert] = ["main", "nav", "#account", "#alert"].map((each) => document.querySelector(each));
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let leaving = new AbortController();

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
  if ((await signInStatus()).signedIn || sessionStorage.token === IN_COOKIE) {
    // Requests that are under way would be refused, and say that the sign-in has expired.
    leaving.abort();
    await endSingleSignOn();
  }
  await signIn();
}

function frame(user, page, signal) {
  patch(account, [user, namespace()], () => [
    h("form", { onsubmit: submitted(enter) },
      h("input", { name: "namespace", value: namespace(), "aria-label": "Namespace", title: "Namespace", size: 12 })),
    themes(),
    button("Sign out", () => signOut().catch(complain), { title: user }),
  ]);
  patch(nav, true, () => Object.keys(PAGES).map((name) => link([titled(name), h("span")], name)));
  for (const each of nav.children) each.ariaCurrent = each.hash === `#/${page}` ? "page" : null;
  poll(signal, async () => {
    const { length } = await api(["questions"], { signal });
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
  put(alert);
  if (!sessionStorage.token) return signIn();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  try {
    const [, name, id] = location.hash.split("/").map(decodeURIComponent);
    const page = Object.hasOwn(PAGES, name) ? name : "chat";
    // If the overview fails, the header is still drawn, so that the user can choose another namespace.
    const overview = await api([], { signal }).catch((error) => {
      if (!signal.aborted) frame("", page, AbortSignal.abort());
      throw error;
    });
    frame(overview.user, page, signal);
    document.title = `${titled(page)} · Hivelet`;
    put(main).focus({ preventScroll: true });
    await (page === "runs" && id ? run : PAGES[page])({ main, signal, overview, id });
  } catch (error) {
    if (!signal.aborted) complain(error);
  }
}

addEventListener("hashchange", route);
addEventListener("refused", () => {
  const { token } = sessionStorage;
  if (token) signIn(token === IN_COOKIE ? "Your sign-in has ended." : "That token is wrong, or it has expired.");
});
document.getElementById("skip").addEventListener("click", () => main.focus());
route();
