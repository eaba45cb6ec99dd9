// The list of tables and views, and the page of one of them.

import { h } from "./dom.js";
import { bytes, count, counted, sentence } from "./format.js";
import { worstState } from "./model.js";
import { linkTo, route, state } from "./store.js";
import * as ui from "./widgets.js";

export function tablesPage(model) {
  const { table } = route();
  if (table === null) return index(model);
  const relation = model.relations.get(table);
  if (!relation) return h("p.empty", `You can read no table or view named ${table}.`);

  const { details, sample } = state.table ?? {};
  const about = ui.joined([
    `${sentence(relation.kind)} in ${ui.placeOf(relation)}`,
    relation.row_count !== null && counted(relation.row_count, "row"),
    relation.version !== null && `version ${count(relation.version)}`,
  ]);
  return [
    h("div.summary", h("div", h("h1", relation.name), h("div.aside", about))),
    relation.outputs.length > 0 && ui.card("Refresh", null, ui.outputList(relation.outputs)),
    relation.definition !== null && ui.card("Definition", null, h("pre", relation.definition)),
    ui.card(
      "First rows",
      null,
      unlessMissing(details) ?? unlessMissing(sample) ?? rows(details, sample),
    ),
    relation.version !== null &&
      ui.card("Versions", null, unlessMissing(details) ?? versions(details.versions)),
  ];
}

function unlessMissing(report) {
  if (!report) return h("p.empty", "Loading…");
  return report.error ? h("p.empty.error", report.error) : null;
}

function index(model) {
  const relations = [...model.relations.values()].filter((row) => ui.matchesSearch(row.table_name));
  const title = (relation) => [
    h("a.name", { href: linkTo("tables", relation.table_name) }, relation.name),
    h("div.aside", ui.placeOf(relation)),
  ];
  const worst = ({ outputs }) => outputs.length > 0 && ui.badge(worstState(outputs));
  const kind = ({ kind, outputs }) =>
    ui.joined([
      sentence(kind),
      kind === "table" && outputs.length > 0 && counted(outputs.length, "computed column"),
    ]);
  return [
    h("div.summary", h("h1", "Tables and views"), h("div.filters", ui.searchBox("Filter by name"))),
    h(
      "section.card",
      relations.length === 0
        ? h("p.empty", "None.")
        : ui.list(relations, (relation) => relation.id, [
            ["Name", "title", title],
            ["State", "state", worst],
            ["Kind", "wide", kind],
            ["Rows", "number", (relation) => count(relation.row_count)],
            ["Version", "number", (relation) => count(relation.version)],
          ]),
    ),
  ];
}

const isNumeric = (column) =>
  /^(U?[A-Z]*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\))$/.test(column.data_type);

/** After its values, each row has the state of each of the `computed` columns. */
function rows({ columns }, { computed, rows }) {
  const heading = (column) =>
    h(
      "th",
      { class: isNumeric(column) && "number", title: column.comment },
      column.column_name,
      h(
        "div.aside",
        ui.joined([column.data_type, computed.includes(column.column_name) && "computed"]),
      ),
    );
  const cell = (row, column, i) => {
    const place = computed.indexOf(column.column_name);
    const cellState = place < 0 ? "fresh" : row[columns.length + place];
    const missing = h(
      "span.missing",
      { class: cellState },
      cellState === "fresh" ? "NULL" : cellState,
    );
    return h("td", { class: isNumeric(column) && "number", title: row[i] }, row[i] ?? missing);
  };
  return [
    h(
      "div.scroll",
      { tabindex: 0 },
      h(
        "table.rows",
        h("thead", h("tr", columns.map(heading))),
        h(
          "tbody",
          rows.map((row) =>
            h(
              "tr",
              columns.map((column, i) => cell(row, column, i)),
            ),
          ),
        ),
      ),
    ),
    rows.length === 0 && h("p.empty", "It has no rows."),
  ];
}

function versions(commits) {
  return ui.list(commits, (commit) => commit.version, [
    ["Version", "short", (commit) => h("b", count(commit.version))],
    ["Committed", "short", (commit) => ui.when(commit.committed_at)],
    ["Operation", "short", (commit) => commit.operation],
    ["Author", "", (commit) => commit.author],
    ["Inserted", "number", (commit) => count(commit.rows_inserted)],
    ["Updated", "number", (commit) => count(commit.rows_updated)],
    ["Deleted", "number", (commit) => count(commit.rows_deleted)],
    ["Written", "number", (commit) => bytes(commit.bytes_written)],
  ]);
}
