// The graph: a box for each table or view, with a row in it for each computed column.

import { h } from "./dom.js";
import { ago, counted, roughly, shortCount } from "./format.js";
import { BOX_WIDTH, layOut } from "./layout.js";
import { STATES, downstream, idOf, upstream } from "./model.js";
import { linkTo, route } from "./store.js";
import { joined, placeOf, progressBar } from "./widgets.js";

const HEAD_HEIGHT = 48;
const VIEW_HEIGHT = 66;
const COLUMN_HEIGHT = 46;

/** Draws `outputs`, and all that they read. */
export function graph(model, outputs) {
  const shown = upstream(
    model,
    outputs.map((output) => output.id),
  );
  const boxes = new Map();
  for (const relation of model.relations.values()) {
    const box = boxOf(model, relation, shown);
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

function boxOf(model, relation, shown) {
  const view = model.outputsById.get(relation.id);
  const columns = relation.outputs.filter((output) => output !== view && shown.has(output.id));
  const headHeight = view ? VIEW_HEIGHT : HEAD_HEIGHT;
  return {
    relation,
    view,
    columns,
    headHeight,
    height: headHeight + columns.length * COLUMN_HEIGHT,
  };
}

function anchor(box, id) {
  const row = box.columns.findIndex((output) => output.id === id);
  return row < 0 ? box.headHeight / 2 : box.headHeight + (row + 0.5) * COLUMN_HEIGHT;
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

function drawBox(model, { relation, view, columns, headHeight, x, y }, emphasis) {
  const node = (id, column, height, output, about) =>
    h(
      "a.node",
      {
        key: id,
        href: linkTo("freshness", relation.table_name, column),
        title: [joined([relation.table_name, column]), ...(output?.why ?? [])].join("\n"),
        class: emphasis(id),
        style: `height: ${height}px`,
        "data-state": output?.state,
      },
      h(
        "span.line",
        output && h("span.dot"),
        h("span.name", column ?? relation.name),
        h("span.status", output ? STATES.get(output.state) : relation.kind),
      ),
      about && h("span.aside", about),
      output && h("span.facts", factsOf(output, model.now)),
      output?.runningJob && progressBar(output.runningJob),
    );
  const size = relation.row_count !== null && counted(relation.row_count, "row", shortCount);
  const about = joined([placeOf(relation), view ? relation.kind : size]);
  return h(
    "div.box",
    {
      key: relation.id,
      style: `left: ${x}px; top: ${y}px; width: ${BOX_WIDTH}px`,
    },
    node(relation.id, null, headHeight, view, about),
    columns.map((output) => node(output.id, output.column_name, COLUMN_HEIGHT, output, null)),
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
