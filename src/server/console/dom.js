// Pages are described by h() and drawn by render(). Text only ever becomes a text node, and an
// update keeps the elements that it can, so that focus, selection and scrolling survive it.

const SVG_TAGS = new Set(["svg", "path"]);
const drawn = new WeakMap();

const isShown = (child) => child !== null && child !== undefined && child !== false;

/** `selector` is a tag with any classes, as in "p.note". `props` may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = rest[0]?.constructor === Object && !("tag" in rest[0]);
  const props = hasProps ? rest.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  const children = rest.flat(Infinity).filter(isShown);
  return { tag, props, children: children.map((child) => (child.tag ? child : String(child))) };
}

export function render(parent, children) {
  const unused = Map.groupBy(parent.childNodes, (node) => identity(drawn.get(node)));
  const nodes = children.map((child) => unused.get(identity(child))?.shift() ?? create(child));
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    update(node, children[i]);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}

function identity(child) {
  return child.tag ? `${child.tag} ${child.props.key ?? ""}` : "";
}

function create(child) {
  if (!child.tag) return document.createTextNode("");
  if (!SVG_TAGS.has(child.tag)) return document.createElement(child.tag);
  return document.createElementNS("http://www.w3.org/2000/svg", child.tag);
}

function update(node, child) {
  const before = drawn.get(node);
  drawn.set(node, child);
  if (!child.tag) {
    if (before !== child) node.data = child;
    return;
  }
  for (const name of Object.keys({ ...before?.props, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || value === before?.props[name]) continue;
    if (name.startsWith("on") || name === "value") node[name] = value ?? null;
    else if (name === "style") node.style.cssText = value ?? "";
    else if (isShown(value)) node.setAttribute(name, value);
    else node.removeAttribute(name);
  }
  render(node, child.children);
}
