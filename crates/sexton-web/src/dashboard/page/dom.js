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

/** Replaces what is in a panel, unless it is the same, and keeps the focus on what has the same key. */
export function fill(id, ...parts) {
  const panel = document.getElementById(id);
  const fresh = [...h("", parts).childNodes];
  const old = [...panel.childNodes];
  if (fresh.length === old.length && fresh.every((it, index) => it.isEqualNode(old[index]))) return;
  const key = panel.contains(document.activeElement) && document.activeElement.dataset.key;
  panel.replaceChildren(...fresh);
  if (key) [...panel.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key)?.focus({ preventScroll: true });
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
