// Draws a run's tasks as a graph and as a timeline. Both keep their nodes between updates.
import { duration, h, keyed, patch, plain, svg } from "./dom.js";
import { costOf, modelsOf } from "./money.js";

const [WIDTH, HEIGHT, COLUMN, ROW] = [176, 46, 212, 56];
const MOST_EDGES = 600;
const MARKS = { submitted: "○", working: "●", "input-required": "?", completed: "✓", canceled: "–" };
const STEPS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, PageDown: 10, PageUp: -10, Home: -1e9, End: 1e9 };

const took = (task, run) => duration((task.ended ?? run.now) - task.created);
const name = (task) => h("b", null, h("i", { "aria-hidden": "true" }, MARKS[task.state] ?? "✗"), plain(task.name));

/** Makes a list of tasks that is one tab stop, with arrow keys inside, because a run may have hundreds of tasks. */
function picker(kind, select) {
  const onkeydown = (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const all = [...list.children];
    const next = all[Math.max(0, Math.min(all.length - 1, all.indexOf(event.target) + STEPS[event.key]))];
    next.focus();
    next.click();
  };
  const list = h("div", { class: kind, role: "listbox", "aria-label": "Tasks", onkeydown });
  const show = (run, selected, draw) =>
    keyed(list, run.tasks, ({ id }) => h("button", { role: "option", onclick: () => select(id) }), (node, task) => {
      node.dataset.state = task.state;
      node.ariaLabel = `${task.name}, ${task.state}${task.round > 1 ? `, round ${task.round}` : ""}`;
      node.ariaSelected = String(task.id === selected);
      node.tabIndex = task.id === selected ? 0 : -1;
      draw(node, task);
    });
  return [list, show];
}

/** Places each task to the right of its parent and of the tasks that it waited for.
 * A round's planner follows the last tasks of the round before, and the round's own tasks follow that planner. */
function layout(tasks) {
  const [places, groups, free, edges] = [new Map(), new Map(), [], []];
  const group = (parent, id) => groups.get(`${parent} ${id}`) ?? [];
  for (const { parent, planned, id } of tasks) {
    if (planned) groups.set(`${parent} ${planned}`, group(parent, planned)).get(`${parent} ${planned}`).push(id);
  }
  const hasPlan = new Set(tasks.filter((task) => task.planned).map((task) => task.parent));
  // By parent: the planner of the current round, and the tasks that nothing follows yet.
  const [planners, ends] = [new Map(), new Map()];
  for (const task of tasks) {
    const peers = group(task.parent, task.planned).length;
    let waited = task.after.flatMap((id) => {
      // A later round may do a failed task again under the same id.
      const earlier = group(task.parent, id).filter((each) => places.has(each));
      const ids = earlier.filter((each) => places.get(each).round === places.get(earlier.at(-1)).round);
      return peers > 1 && peers * ids.length > MOST_EDGES ? ids.slice(0, 1) : ids;
    });
    const [planner, open] = [planners.get(task.parent), ends.get(task.parent) ?? new Set()];
    if (task.planned) {
      const floor = places.get(planner)?.column ?? -1;
      if (planner && !waited.some((id) => places.get(id)?.column > floor)) waited = [planner];
      for (const id of waited) open.delete(id);
      ends.set(task.parent, open.add(task.id));
    } else if (hasPlan.has(task.parent)) {
      waited = open.size ? [...open] : planner ? [planner] : [];
      planners.set(task.parent, task.id);
      ends.delete(task.parent);
    }
    const sources = (waited.length ? waited : [task.parent]).map((id) => places.get(id)).filter(Boolean);
    const column = sources.reduce((most, each) => Math.max(most, each.column + 1), 0);
    const place = { column, round: task.round, row: Math.max(free[column] ?? 0, sources[0]?.row ?? 0) };
    free[column] = place.row + 1;
    places.set(task.id, place);
    for (const source of sources) edges.push([source, place]);
  }
  return { places, edges, width: (free.length - 1) * COLUMN + WIDTH, height: (Math.max(...free) - 1) * ROW + HEIGHT };
}

function curve([from, to]) {
  const [x, y, endX, endY] = [from.column * COLUMN + WIDTH, from.row * ROW + HEIGHT / 2, to.column * COLUMN, to.row * ROW + HEIGHT / 2];
  // Long edges are drawn with right angles, because hundreds of long curves would blur together.
  if (Math.abs(to.row - from.row) > 8) return `M${x} ${y}H${endX - (COLUMN - WIDTH) / 2}V${endY}H${endX}`;
  if (to.column - from.column > 1) {
    // The edge runs between two rows. Behind the tasks on its way, it would seem to join those.
    const [lane, bend] = [from.row * ROW + (HEIGHT + ROW) / 2, (COLUMN - WIDTH) / 2];
    return `M${x} ${y}C${x + bend} ${y} ${x + bend} ${lane} ${x + 2 * bend} ${lane}H${endX - 2 * bend}C${endX - bend} ${lane} ${endX - bend} ${endY} ${endX} ${endY}`;
  }
  return `M${x} ${y}C${(x + endX) / 2} ${y} ${(x + endX) / 2} ${endY} ${endX} ${endY}`;
}

export function graph(select) {
  const [[list, show], lines] = [picker("nodes", select), h("div")];
  const update = (run, selected) => {
    const { places, edges, width, height } = layout(run.tasks);
    patch(lines, run.tasks.length, () => svg("svg", { width, height, "aria-hidden": "true" }, svg("path", { d: edges.map(curve).join("") })));
    show(run, selected, (node, task) => {
      const { column, row } = places.get(task.id);
      const about = [task.round > 1 && `round ${task.round}`, task.error?.reason ?? modelsOf(task) ?? task.agent, took(task, run)].filter(Boolean).join(" · ");
      Object.assign(node.style, { left: `${column * COLUMN}px`, top: `${row * ROW}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
      patch(node, [task.state, about], () => [name(task), h("small", null, about)]);
    });
  };
  return [h("div", { class: "graph" }, lines, list), update];
}

export function timeline(select) {
  const [list, show] = picker("timeline", select);
  const update = (run, selected) => {
    const end = run.tasks.reduce((last, task) => Math.max(last, task.ended ?? run.now), run.created + 0.001);
    const share = (seconds) => `${((100 * Math.max(seconds, 0)) / (end - run.created)).toFixed(2)}%`;
    show(run, selected, (node, task) => {
      const until = task.ended ?? run.now;
      const about = [took(task, run), modelsOf(task), costOf(task)].filter(Boolean).join(" · ");
      patch(node, [task.state, about], () => [name(task), h("span", { class: "bar" }, h("span"), h("span")), h("small", null, about)]);
      const [[queued, working], started] = [node.children[1].children, task.started ?? until];
      Object.assign(queued.style, { marginLeft: share(task.created - run.created), width: share(started - task.created) });
      working.style.width = share(until - started);
    });
  };
  return [list, update];
}
