// The first page: is everything fresh, and if not, why?

import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { graph } from "./graph.js";
import { STATES, worstState } from "./model.js";
import { panel } from "./panel.js";
import { act, choose, state } from "./store.js";
import * as ui from "./widgets.js";

const FIRST_REASONS = 6;
// An output that has caught up stays listed this long, or steady writes would make the page jump.
const LINGER_SECONDS = 10;

const EXAMPLE = `ALTER TABLE orders ADD COLUMN total AS quantity * price;

CREATE MATERIALIZED VIEW revenue WITH (auto_refresh_enabled = true)
AS SELECT region, sum(total) FROM orders GROUP BY region;`;

export function freshnessPage(model) {
  if (model.outputs.length === 0) return nothingYet(model);
  const chosen = model.outputs.filter(
    (output) =>
      (state.choices.state ?? output.state) === output.state &&
      ui.matchesSearch(`${output.table_name}.${output.column_name ?? ""}`),
  );
  const drawing = chosen.length > 0 ? graph(model, chosen) : h("p.empty", "No output matches.");
  return [
    summary(model.outputs),
    columnRefreshNotice(model),
    reasonList(model, chosen),
    ui.card("Graph", h("span.aside", "Data flows from left to right"), drawing),
    panel(model),
  ];
}

function nothingYet(model) {
  return h(
    "section.card.welcome",
    h("h1", "Nothing to keep fresh yet"),
    h(
      "p",
      "Computed columns and materialized views appear here, with what they read and how far behind they are. ",
      model.is_admin
        ? "Declare one from any PostgreSQL client:"
        : "You see those that you may read.",
    ),
    model.is_admin && h("pre", EXAMPLE),
  );
}

function headline(outputs) {
  const behind = outputs.filter((output) => !output.is_fresh).length;
  const flawed = outputs.filter((output) => output.is_fresh && output.failed_rows > 0).length;
  const flaws = `${flawed === 1 ? "has" : "have"} failed rows`;
  if (behind === 0 && flawed === 0) return "Everything is fresh";
  if (behind === 0) return `Nothing is behind, but ${counted(flawed, "output")} ${flaws}`;
  const lead = `${count(behind)} of ${counted(outputs.length, "output")} ${behind === 1 ? "is" : "are"} behind`;
  return flawed === 0 ? lead : `${lead}, and ${count(flawed)} more ${flaws}`;
}

function summary(outputs) {
  const byState = Map.groupBy(outputs, (output) => output.state);
  return h(
    "div.summary",
    h("h1", { "data-state": worstState(outputs) }, h("span.dot"), headline(outputs)),
    h(
      "div.filters",
      [...STATES].map(([name, label]) => ui.stateChip(name, label, byState.get(name)?.length ?? 0)),
      ui.searchBox("Filter by name"),
    ),
  );
}

function columnRefreshNotice(model) {
  const wantsIt = (output) => output.column_name !== null && output.auto_refresh_enabled;
  if (model.column_refresh_enabled || !model.outputs.some(wantsIt)) return null;
  const onclick = () => act("column-refresh", { enabled: true });
  return h(
    "div.notice",
    { key: "notice" },
    h(
      "span",
      "No computed column refreshes itself while the setting ",
      h("code", "column_refresh.enabled"),
      " is off.",
    ),
    model.is_admin ? h("button.button", { onclick }, "Turn it on") : "An admin can turn it on.",
  );
}

function reasonList(model, chosen) {
  // Those that need a person come first. The rest keep their order, which puts inputs first.
  const rank = (output) => ({ failed: 0, paused: 1 })[output.state] ?? 2;
  const outputs = chosen
    .filter((output) => model.now - output.lastSeenUnwellAt < LINGER_SECONDS)
    .sort((a, b) => rank(a) - rank(b));
  if (outputs.length === 0) return null;
  const { showsAll } = state.choices;
  const more =
    outputs.length > FIRST_REASONS &&
    h(
      "button.link",
      { onclick: () => choose({ showsAll: !showsAll }) },
      showsAll ? "Show fewer" : `Show all ${count(outputs.length)}`,
    );
  const rows = showsAll ? outputs : outputs.slice(0, FIRST_REASONS);
  return ui.card("What is not fresh, and why", more, ui.outputList(rows));
}
