// Turns the server's overview into what the pages show.

import { counted, roughly } from "./format.js";

/** Worst first. */
export const STATES = new Map([
  ["failed", "Failed"],
  ["paused", "Paused"],
  ["running", "Refreshing"],
  ["waiting", "Waiting"],
  ["fresh", "Fresh"],
]);

export const idOf = (table, column = null) => JSON.stringify([table, column]);
export const hasFailed = (job) => job?.state === "failed" || job?.state === "timed_out";
export const isRefresh = (job) => job.kind.endsWith("_refresh");

export function buildModel(overview, before) {
  const refreshes = Map.groupBy(overview.jobs.filter(isRefresh), (job) =>
    idOf(job.table_name, job.column_name),
  );
  const outputs = overview.outputs.map((row) => {
    const id = idOf(row.table_name, row.column_name);
    const output = describeOutput({ ...row, id }, refreshes.get(id) ?? [], overview);
    output.lastSeenUnwellAt =
      output.state === "fresh" ? before?.outputsById.get(id)?.lastSeenUnwellAt : overview.now;
    return output;
  });
  const outputsOf = Map.groupBy(outputs, (output) => output.table_name);
  const relations = new Map(
    overview.relations.map((row) => [
      row.table_name,
      { ...row, id: idOf(row.table_name), outputs: outputsOf.get(row.table_name) ?? [] },
    ]),
  );
  const edges = overview.dependencies
    .filter((row) => relations.has(row.table_name) && relations.has(row.source_table_name))
    .map((row) => ({
      from: idOf(row.source_table_name, row.source_column_name),
      to: idOf(row.table_name, row.column_name),
      fromTable: row.source_table_name,
      toTable: row.table_name,
    }));
  const outputsById = new Map(outputs.map((output) => [output.id, output]));
  return { ...overview, outputs, outputsById, relations, edges };
}

function describeOutput(row, jobs, overview) {
  const ended = jobs.filter((job) => job.finished_at !== null);
  const [lastJob] = ended.sort((a, b) => b.finished_at - a.finished_at);
  const output = {
    ...row,
    runningJob: jobs.find((job) => job.state === "in_progress"),
    failedJob: hasFailed(lastJob) && (!row.is_fresh || row.failed_rows > 0) ? lastJob : undefined,
    isOff:
      !row.auto_refresh_enabled || (row.column_name !== null && !overview.column_refresh_enabled),
    waitsForInput: row.waiting_for?.startsWith("its input") ?? false,
  };
  output.state = stateOf(output);
  output.why = explain(output);
  output.nextRun = nextRun(output, overview.now);
  return output;
}

function stateOf(output) {
  if (output.runningJob) return "running";
  if (output.failedJob || output.failed_rows > 0) return "failed";
  if (output.is_fresh) return "fresh";
  return output.isOff ? "paused" : "waiting";
}

/** Sentences, the gravest first. */
function explain(output) {
  const reasons = [];
  if (output.failedJob) {
    reasons.push(output.failedJob.error ?? "Its last job timed out.");
  } else if (output.failed_rows > 0) {
    reasons.push(`${counted(output.failed_rows, "row")} could not be computed.`);
  }
  if (output.is_fresh || output.runningJob) return reasons;
  if (output.isOff && !output.waitsForInput) {
    reasons.push(
      output.auto_refresh_enabled
        ? "Column refresh is off for the whole database."
        : "Its auto refresh is off.",
    );
  } else if (output.waiting_for) {
    const isClause = output.waiting_for.startsWith("it ");
    const cause = output.waiting_for.replaceAll(" (auto_refresh_interval_seconds)", "");
    reasons.push(`Waiting ${isClause ? "because" : "for"} ${cause}.`);
  }
  return reasons;
}

function nextRun(output, now) {
  if (output.runningJob) return "now";
  if (output.isOff) return "by hand";
  if (output.next_eligible_at > now) return `in ${roughly(output.next_eligible_at - now)}`;
  if (output.is_fresh) return "on change";
  if (output.waitsForInput) return "after input";
  return output.next_eligible_at === null ? "by hand" : "due";
}

/** The nodes `ids`, and all that they reach by following edges from `start` to `end`. */
function reach(edges, ids, start, end) {
  const edgesAt = Map.groupBy(edges, (edge) => edge[start]);
  const found = new Set(ids);
  for (const id of found) for (const edge of edgesAt.get(id) ?? []) found.add(edge[end]);
  return found;
}

export const upstream = (model, ids) => reach(model.edges, ids, "to", "from");
export const downstream = (model, ids) => reach(model.edges, ids, "from", "to");

export const worstState = (outputs) =>
  [...STATES.keys()].find((name) => outputs.some((output) => output.state === name));
