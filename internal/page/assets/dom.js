// Builds elements, and updates the page in place. A string only ever becomes a text node.

export const $ = id => document.getElementById(id);

// What cannot be seen, or reorders its neighbours. A lone surrogate stands for a byte: see bytes.js.
const unseen = /([\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\u2060\ufeff]+)/u;

function escape(character) {
  const code = character.codePointAt(0);
  const isByte = code < 0x80 || code >= 0xdc80 && code <= 0xdcff;
  return isByte ? '\\x' + (code & 0xff).toString(16).padStart(2, '0') : '\\u' + code.toString(16).padStart(4, '0');
}

function nodesOf(children) {
  return children.flat(Infinity).flatMap(child => {
    if (child instanceof Node) return child;
    if (typeof child !== 'string') return []; // what a condition left out
    return child.split(unseen).flatMap((part, i) => {
      if (i % 2) return h('span', {class: 'escape'}, Array.from(part, escape).join(''));
      return part ? new Text(part) : [];
    });
  });
}

function fill(element, {onclick = null, style = {}, ...attributes}, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  Object.assign(element.style, style);
  element.onclick = onclick;
  element.append(...nodesOf(children));
  return element;
}

// An element with a data-key is the same one after an update, wherever it has moved to.
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

// Gives an element new children, and keeps the focus and the selection where they are.
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement), restore = rememberSelection();
  updateChildren(parent, nodesOf(children));
  restore();
  if (focused && !parent.contains(document.activeElement)) parent.closest('[tabindex]')?.focus({preventScroll: true});
}

function rememberSelection() {
  const selection = getSelection();
  const ends = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  if (selection.isCollapsed) return () => {};
  const before = ends(), [anchor, from, focus, to] = before;
  const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
  return () => {
    if (anchor.isConnected && focus.isConnected && ends().some((end, i) => end !== before[i])) {
      selection.setBaseAndExtent(anchor, within(anchor, from), focus, within(focus, to));
    }
  };
}

function byIdentity(nodes) {
  const counts = new Map();
  return new Map(Array.from(nodes, node => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? ''}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${counts.get(kind)} ${kind}`, node];
  }));
}

function updateChildren(parent, models) {
  const old = byIdentity(parent.childNodes), wanted = byIdentity(models);
  for (const [identity, node] of old) {
    if (!wanted.has(identity)) node.remove();
  }
  let next = null;
  for (const [identity, model] of [...wanted].reverse()) {
    const node = old.get(identity) ?? model;
    if (node !== model) update(node, model);
    // To move an element is to blur it, so the others move around that one.
    if (node === model || node.nextSibling !== next && !node.contains(document.activeElement)) parent.insertBefore(node, next);
    next = node;
  }
}

function update(node, model) {
  if (node instanceof Text) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const {name, value} of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === 'style') node.style.cssText = value; // The policy forbids the attribute.
    else node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  updateChildren(node, [...model.childNodes]);
}
