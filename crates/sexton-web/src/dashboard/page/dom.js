// Making elements and words. What the cluster says only ever becomes a text node.

/** Controls, and the marks that reorder a line, are spelt out. */
const STEERING = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const harmless = (text) => String(text).replace(STEERING, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);

/** `h("span.pill.Remove", {title}, "text", child)`. Null and false are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part instanceof Node) {
      element.append(part);
    } else if (typeof part === "object") {
      const { style, key, ...properties } = part;
      Object.assign(element, properties);
      Object.assign(element.style, style);
      if (key) element.dataset.key = key;
    } else {
      element.append(harmless(part));
    }
  }
  return element;
}

/** Makes a panel have these parts. What is the same stays in place, and so keeps its focus and its selection. */
export function fill(id, ...parts) {
  const focused = document.activeElement;
  updateChildren(document.getElementById(id), h("", parts));
  // Moving an element takes its focus away.
  if (focused?.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
}

/** Each child by its key or, without one, by its place among those of its tag and first class. */
function byIdentity(parent) {
  const seen = new Map();
  return new Map(
    [...parent.childNodes].map((node) => {
      const kind = `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${kind} ${seen.get(kind)}`, node];
    }),
  );
}

function updateChildren(parent, model) {
  const [old, fresh] = [byIdentity(parent), byIdentity(model)];
  for (const [identity, node] of old) if (!fresh.has(identity)) node.remove();
  let place = parent.firstChild;
  for (const [identity, wanted] of fresh) {
    const node = old.get(identity) ?? wanted;
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
    if (node !== wanted) update(node, wanted);
  }
}

function update(node, model) {
  if (node.nodeType === Node.TEXT_NODE) return updateText(node, model.data);
  // Whether a <details> is open is the user's choice.
  for (const name of node.getAttributeNames()) if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The page's policy refuses a style attribute, and allows the same through the object model.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  for (const handler of ["onclick", "onfocus", "onkeydown"]) node[handler] = model[handler];
  updateChildren(node, model);
}

/** Only the part that differs is replaced, so that a selection outlasts an age that ticks beside it. */
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  let [start, end] = [0, 0];
  const most = Math.min(old.length, text.length);
  while (start < most && old[start] === text[start]) start++;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

export const number = (count) => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const pill = (text, tone = text) => h(`span.pill.${tone}`, text);

export function bytes(count) {
  const [size, unit] = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([size]) => count >= size) ?? [];
  return unit ? `${(count / size).toFixed(1)} ${unit}` : `${count} B`;
}

/** The two largest units between two times, such as `3h 20m`. */
export function between(from, to) {
  const seconds = Math.round(Math.abs(new Date(to) - new Date(from)) / 1000);
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "m"], [seconds % 60, "s"]];
  const first = parts.findIndex(([count]) => count >= 1);
  const shown = parts.slice(first, first + 2).filter(([count]) => count >= 1);
  return shown.map(([count, unit]) => Math.floor(count) + unit).join(" ") || "0s";
}

const CLOCK = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
export const clock = (time) => CLOCK.format(new Date(time));

export function relative(time, now) {
  const ahead = new Date(time) - new Date(now);
  const text = Math.abs(ahead) < 1000 ? "now" : ahead > 0 ? `in ${between(now, time)}` : `${between(time, now)} ago`;
  return h("time", { dateTime: time, title: clock(time) }, text);
}
