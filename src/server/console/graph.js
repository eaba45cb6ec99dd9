// The graph: a box for each table or view, with a row in it for each computed column.

import { h } from "./dom.js";
import { ago, counted, roughly, shortCount } from "./format.js";
import { BOX_WIDTH, layOut } from "./layout.js";
import { STATES, downstream, idOf, upstream } from "./model.js";
import { linkTo, route } from "./store.js";
import { joined, placeOf, progressBar } from "./widgets.js";

const FULL_HEIGHTS = { table: 48, view: 66, column: 46 };
// With more outputs than this, each node is one line, and its tooltip has the rest.
const MAX_FULL_OUTPUTS = 24;
const COMPACT_HEIGHTS = { table: 28, view: 28, column: 24 };

/** Draws `outputs`, and all that they read. */
export function graph(model, outputs) {
  const shown = upstream(
    model,
    outputs.map((output) => output.id),
  );
  const isCompact = outputs.length > MAX_FULL_OUTPUTS;
  const boxes = new Map();
  for (const relation of model.relations.values()) {
    const box = boxOf(model, relation, shown, isCompact);
    if (shown.has(relation.id) || box.columns.length > 0) boxes.set(relation.table_name, box);
  }
  const links = visibleEdges(model, shown).map((edge) => {
    const [from, to] = [boxes.get(edge.fromTable), boxes.get(edge.toTable)];
    return { edge, from, to, fromY: anchor(from, edge.from), toY: anchor(to, edge.to) };
  });

  const { table, column } = route();
  const chosen = idOf(table, column);
  const lit = shown.has(chosen)
    ? new Set([...upstream(model, [chosen]), ...downstream(model, [chosen])])
    : shown;
  const emphasis = (id) => (id === chosen ? "chosen" : !lit.has(id) && "dim");

  const drawLink = ({ edge, path }) =>
    h("path", {
      d: path,
      class: !(lit.has(edge.from) && lit.has(edge.to)) && "dim",
      "data-state": model.outputsById.get(edge.from)?.state,
    });
  const drawGroup = ({ boxes, links, width, height }) =>
    h(
      "div.group",
      { key: boxes[0].relation.id, style: `width: ${width}px; height: ${height}px` },
      h("svg", { width, height, "aria-hidden": "true" }, links.map(drawLink)),
      boxes.map((box) => drawBox(model, box, emphasis)),
    );
  return h("div.graph", layOut([...boxes.values()], links).map(drawGroup));
}

function boxOf(model, relation, shown, isCompact) {
  const view = model.outputsById.get(relation.id);
  const columns = relation.outputs.filter((output) => output !== view && shown.has(output.id));
  const heights = isCompact ? COMPACT_HEIGHTS : FULL_HEIGHTS;
  const [headHeight, rowHeight] = [view ? heights.view : heights.table, heights.column];
  const height = headHeight + columns.length * rowHeight;
  return { relation, view, columns, isCompact, headHeight, rowHeight, height };
}

function anchor(box, id) {
  const row = box.columns.findIndex((output) => output.id === id);
  return row < 0 ? box.headHeight / 2 : box.headHeight + (row + 0.5) * box.rowHeight;
}

/** An edge from a whole table says nothing new to its own column, or beside one from a column. */
function visibleEdges(model, shown) {
  const edges = model.edges.filter((edge) => shown.has(edge.to));
  const isFromColumn = (edge) => edge.from !== idOf(edge.fromTable);
  const implied = new Set(edges.filter(isFromColumn).map((edge) => edge.to + edge.fromTable));
  return edges.filter(
    (edge) =>
      isFromColumn(edge) ||
      (edge.fromTable !== edge.toTable && !implied.has(edge.to + edge.fromTable)),
  );
}

function drawBox(model, box, emphasis) {
  const { relation, view, isCompact } = box;
  const node = (id, column, height, output, about) => {
    const facts = output && factsOf(output, model.now);
    const tip = [joined([relation.table_name, column]), facts, ...(output?.why ?? [])];
    const lag = isCompact && output?.lag_seconds > 0 && roughly(output.lag_seconds);
    return h(
      "a.node",
      {
        key: id,
        href: linkTo("freshness", relation.table_name, column),
        title: tip.filter(Boolean).join("\n"),
        class: emphasis(id),
        style: `height: ${height}px`,
        "data-state": output?.state,
      },
      h(
        "span.line",
        output && h("span.dot"),
        h("span.name", column ?? relation.name),
        h("span.status", output ? joined([STATES.get(output.state), lag]) : relation.kind),
      ),
      !isCompact && [about && h("span.aside", about), output && h("span.facts", facts)],
      output?.runningJob && progressBar(output.runningJob),
    );
  };
  const about = joined([
    placeOf(relation),
    view ? relation.kind : counted(relation.row_count, "row", shortCount),
  ]);
  return h(
    "div.box",
    { key: relation.id, style: `left: ${box.x}px; top: ${box.y}px; width: ${BOX_WIDTH}px` },
    node(relation.id, null, box.headHeight, view, about),
    box.columns.map((output) => node(output.id, output.column_name, box.rowHeight, output, null)),
  );
}

function factsOf(output, now) {
  const failed = output.failed_rows > 0 && `${shortCount(output.failed_rows)} failed`;
  if (output.is_fresh) {
    const last = output.last_success_at !== null && `refreshed ${ago(output.last_success_at, now)}`;
    return joined([failed, last, output.isOff && "auto off"]);
  }
  return joined([
    failed || (output.pending_rows > 0 && `${shortCount(output.pending_rows)} pending`),
    output.lag_seconds > 0 && `lag ${roughly(output.lag_seconds)}`,
    !output.runningJob && `runs ${output.nextRun === "due" ? "soon" : output.nextRun}`,
  ]);
}
