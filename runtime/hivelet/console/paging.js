// Shows a list from the gateway one page at a time.
import { api, poller } from "./api.js";
import { button, empty, h, put } from "./dom.js";

/** Returns the nodes below a list, and a function that shows the first page for some filters.
 * `draw` gets a page, and returns how many rows it has. `interval` gives the milliseconds until it is read again. */
export function pages({ path, signal, draw, nothing, interval = () => undefined }) {
  const none = h("div", { role: "status" });
  const restart = poller(signal);
  let [wanted, starts, next] = [{}, [], null];

  function show(changed) {
    starts = changed;
    let before = starts.at(-1);
    restart(async (own) => {
      const page = await api(path, { query: { ...wanted, before }, signal: own });
      const rows = draw(page);
      // The gateway searches only so far for one page.
      const goesOn = !rows && page.next;
      before = goesOn ? page.next : starts.at(-1);
      put(none, !rows && empty(goesOn ? "Searching..." : nothing(Object.values(wanted).some(Boolean))));
      [next, older.disabled, newer.disabled] = [page.next, !rows || !page.next, !starts.length];
      return goesOn ? 0 : interval(wanted);
    });
  }

  const newer = button("Newer", () => show(starts.slice(0, -1)), { disabled: true, repeats: true });
  const older = button("Older", () => show([...starts, next]), { disabled: true, repeats: true });
  return [[none, h("div", { class: "row" }, newer, older)], (filters) => show([], (wanted = filters))];
}
