// Shows the namespace's Agents and Swarms.
import { namespace } from "./api.js";
import { badge, empty, h, link, plain, put } from "./dom.js";

const listed = (title, names) => names.length && [h("dt", null, title), h("dd", null, names.join(", "))];

const card = ({ name, kind, state, description, tools, agents, callable }) =>
  h("article", { class: "card" },
    h("h2", null, name, " ", badge(state)),
    h("p", null, plain(description)),
    h("dl", null, listed("Kind", [kind]), listed(kind === "Swarm" ? "Members" : "Calls", agents),
      listed(kind === "Swarm" ? "Zombies' tools" : "Tools", tools)),
    callable && link(`Chat with ${name}`, "chat", name));

export function agents({ main, overview: { members } }) {
  put(main, h("h1", null, "Agents"),
    members.length ? h("div", { class: "cards" }, members.map(card)) : empty(`${namespace()} has none that you may see.`));
}
