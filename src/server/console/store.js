// The page's state, and all its talk with the server.

import { buildModel } from "./model.js";

export const state = {
  needsLogin: false,
  model: null,
  /** What is known of the table that the address names. */
  table: null,
  /** Why the last update failed. */
  trouble: null,
  /** Why the last action failed. */
  refusal: null,
  /** The filters of the current page. */
  choices: {},
};

let onChange;
let timer;
let latestPoll = 0;

export function start(draw) {
  onChange = draw;
  addEventListener("hashchange", (event) => {
    if (route(event.oldURL).page !== route().page) {
      state.choices = {};
      scrollTo(0, 0);
    }
    set({ refusal: null, table: null });
    poll();
  });
  document.addEventListener("visibilitychange", poll);
  poll();
}

export function set(changes) {
  Object.assign(state, changes);
  onChange();
}

export const choose = (choices) => set({ choices: { ...state.choices, ...choices } });

export function route(url = location.href) {
  const query = new URLSearchParams(new URL(url).hash.slice(1));
  const [page, table, column] = ["page", "table", "column"].map((name) => query.get(name));
  return { page: page ?? "freshness", table, column };
}

export function linkTo(page, table = null, column = null) {
  const given = Object.entries({ page, table, column }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(given)}`;
}

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(
    `api/${path}`,
    body && { ...post, body: JSON.stringify(body) },
  ).catch(() => Promise.reject(new Error("The server does not answer.")));
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export async function act(path, body) {
  let refusal = null;
  await call(path, body).catch((error) => (refusal = error.message));
  set({ refusal });
  await poll();
}

/** A slow answer means a busy server, which is then asked less often. */
const restAfter = (startedAt) => 4 * (performance.now() - startedAt);

async function poll() {
  clearTimeout(timer);
  if (document.hidden) return;
  const thisPoll = ++latestPoll;
  const startedAt = performance.now();
  const changes = await call("overview").then(
    (overview) => ({ model: buildModel(overview, state.model), needsLogin: false, trouble: null }),
    (error) =>
      error.status === 401
        ? { model: null, table: null, needsLogin: true, trouble: null }
        : { trouble: error.message },
  );
  if (thisPoll !== latestPoll) return;
  set(changes);
  if (state.needsLogin) return;
  timer = setTimeout(poll, Math.max(1000, restAfter(startedAt)));
  if (!state.trouble) loadTable();
}

/** Reads the table that the address names, unless nothing has happened to it. */
async function loadTable() {
  const { page, table: name } = route();
  const relation = state.model.relations.get(name);
  if (!relation) return;
  const counts = relation.outputs.map((output) => [output.pending_rows, output.failed_rows]);
  const stamp = JSON.stringify([relation.version, relation.definition, counts]);
  const table = (state.table ??= {});
  const startedAt = performance.now();
  if (table.stamp === stamp || startedAt < table.restsUntil) return;

  table.restsUntil = Infinity;
  const read = (report) =>
    call(`${report}?${new URLSearchParams({ table: name })}`).catch((error) => ({
      error: error.message,
    }));
  const [details, sample] = await Promise.all([read("details"), page === "tables" && read("rows")]);
  Object.assign(table, { details, sample, restsUntil: performance.now() + restAfter(startedAt) });
  if (!details.error && !sample.error) table.stamp = stamp;
  onChange();
}
