// The details of the node that is chosen in the graph.

import { h } from "./dom.js";
import { count, duration, roughly, sentence } from "./format.js";
import { idOf } from "./model.js";
import { linkTo, route, state } from "./store.js";
import * as ui from "./widgets.js";

export function closePanel() {
  if (route().page === "freshness" && route().table !== null) location.hash = linkTo("freshness");
}

export function panel(model) {
  const { table, column } = route();
  const id = idOf(table, column);
  const relation = model.relations.get(table);
  const output = model.outputsById.get(id);
  if (!relation || (column !== null && !output)) return null;

  const details = state.table?.details;
  const comment = details?.columns?.find((row) => row.column_name === column)?.comment;
  const definition = column === null ? relation.definition : comment;
  const errors = details?.errors?.filter((row) => row.column_name === column) ?? [];
  const kind = column === null ? relation.kind : "computed column";
  return h(
    "aside.panel",
    { key: id, "aria-label": "Details" },
    h(
      "header",
      h(
        "div",
        h("h2", ui.shortName(table, column)),
        h("div.aside", `${sentence(kind)} in ${ui.placeOf(relation)}`),
      ),
      h("button.close", { onclick: closePanel, "aria-label": "Close" }, "×"),
    ),
    output
      ? outputFacts(output)
      : facts([
          ["Rows", count(relation.row_count)],
          ["Version", count(relation.version)],
        ]),
    section("Failed rows", errors.map(rowError)),
    section("Definition", definition ? [h("pre", definition)] : []),
    section("Reads", neighbours(model, id, "to", "from")),
    section("Is read by", neighbours(model, id, "from", "to")),
    h("p", h("a", { href: linkTo("tables", table) }, `Rows and versions of ${relation.name}`)),
  );
}

function outputFacts(output) {
  const interval = output.auto_refresh_interval_seconds;
  return [
    h("div.spread", ui.badge(output.state), ui.outputButton(output)),
    h("div.reasons", ui.reasons(output)),
    facts([
      ["Pending rows", count(output.pending_rows)],
      ["Failed rows", count(output.failed_rows)],
      ["Lag", output.is_fresh ? "none" : roughly(output.lag_seconds)],
      ["Last success", ui.when(output.last_success_at)],
      ["Next run", output.nextRun],
      ["Interval", interval === null ? "none" : duration(interval)],
      ["Auto refresh", ui.autoRefreshSwitch(output)],
    ]),
  ];
}

const facts = (pairs) =>
  h(
    "dl",
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

const section = (title, items) =>
  items.length > 0 && h("section", { key: title }, h("h3", title), items);

const rowError = (row) => h("p.error", h("b", `Row ${row.row_id} `), row.message);

function neighbours(model, id, near, far) {
  return model.edges
    .filter((edge) => edge[near] === id)
    .map((edge) => {
      const [table, column] = JSON.parse(edge[far]);
      const output = model.outputsById.get(edge[far]);
      const link = h(
        "a.name",
        { href: linkTo("freshness", table, column) },
        ui.shortName(table, column),
      );
      return h("div.spread", link, output && ui.badge(output.state));
    });
}
