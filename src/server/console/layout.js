// Places boxes in layers, from left to right, with each link running to a later layer.

export const BOX_WIDTH = 256;
const MIN_LAYER_GAP = 56;
const MAX_LAYER_GAP = 120;
const BOX_GAP = 14;
const SWEEPS = 4;
// A box that feeds very many stays near the first of them, where it can be found.
const MAX_PULL = 160;

/**
 * A box is {height}. A link is {from, to, fromY, toY}: two boxes, and where it meets each.
 * Gives each box an x and a y, and each link a path. Returns the groups that links connect.
 */
export function layOut(boxes, links) {
  const groupOf = new Map(boxes.map((box) => [box, { boxes: [box], links: [] }]));
  for (const link of links) {
    const [kept, other] = [groupOf.get(link.from), groupOf.get(link.to)];
    kept.links.push(link);
    if (kept === other) continue;
    kept.boxes.push(...other.boxes);
    kept.links.push(...other.links);
    for (const box of other.boxes) groupOf.set(box, kept);
  }
  return [...new Set(groupOf.values())].map(layOutGroup).sort((a, b) => b.width - a.width);
}

function layOutGroup({ boxes, links }) {
  const crossing = links.filter((link) => link.from !== link.to);
  assignLayers(boxes, crossing);
  const lanes = new Map();
  const steps = new Map(crossing.map((link) => [link, splitIntoSteps(link, lanes)]));
  const all = [...boxes, ...[...lanes.values()].flatMap((lanesOfBox) => [...lanesOfBox.values()])];
  assignHeights(all, [...steps.values()].flat());

  const top = Math.min(...all.map((box) => box.y));
  // Many links need more room to be told apart.
  const gap = Math.min(Math.max(3 * crossing.length, MIN_LAYER_GAP), MAX_LAYER_GAP);
  for (const box of all) {
    box.x = box.layer * (BOX_WIDTH + gap);
    box.y = Math.round(box.y - top);
  }
  for (const link of links) link.path = steps.has(link) ? pathOf(steps.get(link)) : loopOf(link);
  return {
    boxes,
    links,
    width: Math.max(...all.map((box) => box.x + BOX_WIDTH)),
    height: Math.max(...all.map((box) => box.y + box.height)),
  };
}

function assignLayers(boxes, links) {
  const linksTo = Map.groupBy(links, (link) => link.to);
  const sourcesOf = (box) => linksTo.get(box)?.map((link) => link.from) ?? [];
  const layerOf = (box) => (box.layer ??= Math.max(-1, ...sourcesOf(box).map(layerOf)) + 1);
  boxes.forEach(layerOf);
}

/** A link that skips a layer takes a lane in it: a flat box, shared by links from one point. */
function splitIntoSteps(link, lanes) {
  if (!lanes.has(link.from)) lanes.set(link.from, new Map());
  const shared = lanes.get(link.from);
  const steps = [];
  let { from, fromY } = link;
  for (let layer = from.layer + 1; layer < link.to.layer; layer++) {
    const key = `${layer} ${link.fromY}`;
    if (!shared.has(key)) shared.set(key, { layer, height: 0 });
    steps.push({ from, fromY, to: shared.get(key), toY: 0 });
    [from, fromY] = [shared.get(key), 0];
  }
  return [...steps, { from, fromY, to: link.to, toY: link.toY }];
}

/** Sweeps to and fro, moving each box level with its neighbours in the layer just placed. */
function assignHeights(boxes, steps) {
  const layers = [...Map.groupBy(boxes, (box) => box.layer)].sort(([a], [b]) => a - b);
  const stepsTo = Map.groupBy(steps, (step) => step.to);
  const stepsFrom = Map.groupBy(steps, (step) => step.from);
  const bySources = (box) => stepsTo.get(box)?.map((s) => s.from.y + s.fromY - s.toY);
  const byTargets = (box) => stepsFrom.get(box)?.map((s) => s.to.y + s.toY - s.fromY);
  for (const box of boxes) box.y = 0;
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const [, layer] of layers) stack(layer, bySources);
    for (const [, layer] of layers.toReversed()) stack(layer, byTargets);
  }
}

/** Puts each box as near to its wishes as it can be without overlap. */
function stack(layer, wishesOf) {
  for (const box of layer) {
    const wishes = wishesOf(box) ?? [box.y];
    const mean = wishes.reduce((sum, y) => sum + y) / wishes.length;
    box.y = Math.min(mean, Math.min(...wishes) + MAX_PULL);
  }
  layer.sort((a, b) => a.y + a.height / 2 - (b.y + b.height / 2));

  // Boxes that would overlap join a run, which moves as one to the mean of their wishes.
  const runs = [];
  for (const box of layer) {
    let run = { boxes: [box], y: box.y, height: box.height + BOX_GAP };
    while (runs.length > 0 && runs.at(-1).y + runs.at(-1).height > run.y) {
      const above = runs.pop();
      const boxes = [...above.boxes, ...run.boxes];
      const sum = above.y * above.boxes.length + (run.y - above.height) * run.boxes.length;
      run = { boxes, y: sum / boxes.length, height: above.height + run.height };
    }
    runs.push(run);
  }
  for (let { boxes, y } of runs) {
    for (const box of boxes) {
      box.y = y;
      y += box.height + BOX_GAP;
    }
  }
}

function pathOf(steps) {
  const curves = steps.map(({ from, fromY, to, toY }, i) => {
    const [x1, y1, x2, y2] = [from.x + BOX_WIDTH, from.y + fromY, to.x, to.y + toY];
    const middle = (x1 + x2 - 6) / 2;
    return `${i === 0 ? "M" : "L"}${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2 - 6} ${y2}`;
  });
  return curves.join("") + ARROW;
}

/** From one row of a box to another, around its left side. */
function loopOf({ from: { x, y }, fromY, toY }) {
  return `M${x} ${y + fromY}C${x - 20} ${y + fromY} ${x - 20} ${y + toY} ${x - 6} ${y + toY}${ARROW}`;
}

const ARROW = "h5m-4 -3.5l4 3.5l-4 3.5";
