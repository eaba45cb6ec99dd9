import { h } from "./dom.js";
import { NONE, ago, count, dateAndTime, roughly } from "./format.js";
import { STATES } from "./model.js";
import { act, choose, linkTo, state } from "./store.js";

export const badge = (tone, label = STATES.get(tone)) =>
  h("span.badge", { "data-state": tone }, h("span.dot"), label);

export const when = (time) =>
  time === null ? NONE : h("span", { title: dateAndTime(time) }, ago(time, state.model.now));

export const placeOf = (relation) => `${relation.workspace}.${relation.collection}`;

export function shortName(table, column = null) {
  const name = state.model.relations.get(table)?.name ?? table;
  return column === null ? name : `${name}.${column}`;
}

/** A link to the node in the graph, above the place that it is in. */
export function nameOf(table, column) {
  const relation = state.model.relations.get(table);
  if (!relation) return h("span.name", table ?? NONE);
  return [
    h("a.name", { href: linkTo("freshness", table, column) }, shortName(table, column)),
    h("div.aside", placeOf(relation)),
  ];
}

const targetOf = (row) => ({ table: row.table_name, column: row.column_name });

/** Only a courtesy, since the server decides. */
function needs(role, row) {
  const roles = ["READER", "WRITER", "OWNER"];
  const held = state.model.relations.get(row.table_name)?.role;
  if (state.model.is_admin || roles.indexOf(held) >= roles.indexOf(role)) return {};
  return { disabled: true, title: `This needs the role ${role}.` };
}

export function autoRefreshSwitch(output) {
  const isOn = output.auto_refresh_enabled;
  return h("button.switch", {
    ...needs("OWNER", output),
    role: "switch",
    "aria-checked": String(isOn),
    "aria-label": `Auto refresh of ${shortName(output.table_name, output.column_name)}`,
    onclick: () => act("auto-refresh", { ...targetOf(output), enabled: !isOn }),
  });
}

/** `row` is an output or a job. */
export function refreshButton(row, isRetry) {
  const onclick = () => act("refresh", { ...targetOf(row), retry_failed: isRetry });
  return h(
    "button.button",
    { ...needs("WRITER", row), key: "refresh", onclick },
    isRetry ? "Retry" : "Refresh",
  );
}

export function cancelButton(job) {
  const onclick = () => act("cancel", { job: job.job_id });
  return h("button.button", { ...needs("WRITER", job), key: job.job_id, onclick }, "Cancel");
}

export function outputButton(output) {
  if (output.runningJob) return cancelButton(output.runningJob);
  return refreshButton(output, output.state === "failed");
}

export function progress(job) {
  const facts = [
    job.rows_total > 0 && `${count(job.rows_done)} of ${count(job.rows_total)} rows`,
    job.rows_per_second !== null && `${count(job.rows_per_second)}/s`,
    job.seconds_left !== null && `${roughly(job.seconds_left)} left`,
  ];
  return h(
    "div.progress",
    progressBar(job),
    h("div.aside", joined(facts) || "No rows are published yet"),
  );
}

export function progressBar(job) {
  if (job.rows_total === 0) return h("progress", { key: "unknown", "aria-label": "Progress" });
  return h("progress", { "aria-label": "Progress", max: job.rows_total, value: job.rows_done });
}

export const joined = (facts) => facts.filter(Boolean).join(" · ");

export function reasons(output) {
  return [
    output.runningJob && progress(output.runningJob),
    output.why.map((reason, i) =>
      h(i === 0 ? "div.reason" : "div.aside", { title: reason }, reason),
    ),
  ];
}

export function searchBox(label) {
  const oninput = (event) => choose({ search: event.target.value });
  const value = state.choices.search ?? "";
  return h("input.search", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value,
    oninput,
  });
}

export const matchesSearch = (text) =>
  text.toLowerCase().includes((state.choices.search ?? "").toLowerCase());

/** Pressing one shows only what is in that state. */
export function stateChip(tone, label, total) {
  const isChosen = state.choices.state === tone;
  const onclick = () => choose({ state: isChosen ? undefined : tone });
  const props = { key: tone, "data-state": tone, "aria-pressed": String(isChosen), onclick };
  return h(
    "button.chip",
    { ...props, disabled: total === 0 && !isChosen },
    h("span.dot"),
    h("b", count(total)),
    ` ${label.toLowerCase()}`,
  );
}

export const card = (title, tools, ...content) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", h("h2", title), tools),
    content,
  );

/** `columns` holds [heading, class, cell of a row]. A narrow window stacks each row's cells. */
export function list(rows, keyOf, columns) {
  const cells = (row) =>
    columns.map(([heading, kind, cell]) =>
      h("td", { class: kind, "data-label": heading }, cell(row)),
    );
  return h(
    "table.list",
    h(
      "thead",
      h(
        "tr",
        columns.map(([heading, kind]) => h("th", { class: kind }, heading)),
      ),
    ),
    h(
      "tbody",
      rows.map((row) => h("tr", { key: keyOf(row) }, cells(row))),
    ),
  );
}

function why(output) {
  const href = linkTo("freshness", output.table_name, output.column_name);
  if (output.state === "fresh" && output.last_success_at !== null) {
    return h("span.aside", "Refreshed ", when(output.last_success_at));
  }
  return [reasons(output), output.failed_rows > 0 && h("a.link", { href }, "See the errors")];
}

export function outputList(outputs) {
  return list(outputs, (output) => output.id, [
    ["Output", "title", (output) => nameOf(output.table_name, output.column_name)],
    ["State", "state", (output) => badge(output.state)],
    ["Why", "wide", why],
    ["Pending", "number", (output) => count(output.pending_rows)],
    ["Lag", "number", (output) => (output.is_fresh ? NONE : roughly(output.lag_seconds))],
    ["Next run", "short", (output) => output.nextRun],
    ["Auto", "control", autoRefreshSwitch],
    ["", "action", outputButton],
  ]);
}
