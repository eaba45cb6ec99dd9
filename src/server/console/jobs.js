import { h } from "./dom.js";
import { NONE, count, counted, duration, sentence } from "./format.js";
import { hasFailed, idOf, isRefresh } from "./model.js";
import { state } from "./store.js";
import * as ui from "./widgets.js";

/** A job's state, and the state of an output whose colour it borrows. */
const TONES = {
  queued: "waiting",
  in_progress: "running",
  succeeded: "fresh",
  failed: "failed",
  timed_out: "failed",
  canceled: "paused",
};
const FILTERS = [
  ["failed", "Failed"],
  ["paused", "Canceled"],
  ["running", "In progress"],
  ["waiting", "Queued"],
  ["fresh", "Succeeded"],
];

export const isUnfinished = (job) => job.finished_at === null;

export function jobsPage(model) {
  const byTone = Map.groupBy(model.jobs, (job) => TONES[job.state]);
  const chosen = (
    state.choices.state ? (byTone.get(state.choices.state) ?? []) : model.jobs
  ).filter((job) => ui.matchesSearch(`${job.table_name}.${job.column_name ?? ""}`));
  return [
    h(
      "div.summary",
      h("h1", "Jobs"),
      h(
        "div.filters",
        FILTERS.map(([tone, label]) => ui.stateChip(tone, label, byTone.get(tone)?.length ?? 0)),
        ui.searchBox("Filter by name"),
      ),
    ),
    ui.card("Under way", null, jobList(model, chosen.filter(isUnfinished))),
    ui.card(
      "Recently ended",
      h("span.aside", h("code", "upwell.jobs"), " has them all"),
      jobList(
        model,
        chosen.filter((job) => !isUnfinished(job)),
      ),
    ),
  ];
}

function jobList(model, jobs) {
  if (jobs.length === 0) return h("p.empty", "None.");
  const took = (job) =>
    job.started_at === null ? null : (job.finished_at ?? model.now) - job.started_at;
  return ui.list(jobs, (job) => job.job_id, [
    ["Target", "title", (job) => ui.nameOf(job.table_name, job.column_name)],
    ["State", "state", (job) => ui.badge(TONES[job.state], sentence(job.state))],
    ["Work", "wide", work],
    ["Job", "number", (job) => job.job_id],
    ["Started", "short", (job) => ui.when(job.started_at)],
    ["Time", "number", (job) => duration(took(job))],
    ["", "action", (job) => button(model, job)],
  ]);
}

function work(job) {
  const about = h(
    "div.aside",
    ui.joined([sentence(job.kind), job.started_by, job.mode, job.reason]),
  );
  if (job.state === "in_progress") return ui.progress(job);
  if (job.error) return [h("div.error", job.error), about];
  if (job.state === "queued") return [NONE, about];
  const failed = job.rows_failed > 0 && h("span.error", `, ${count(job.rows_failed)} failed`);
  return [h("div", counted(job.rows_done, "row"), failed), about];
}

function button(model, job) {
  if (isUnfinished(job)) return ui.cancelButton(job);
  const output = model.outputsById.get(idOf(job.table_name, job.column_name));
  const fellShort = hasFailed(job) || job.state === "canceled" || job.rows_failed > 0;
  const hasWork = output && !["fresh", "running"].includes(output.state);
  return isRefresh(job) && fellShort && hasWork && ui.refreshButton(job, true);
}
