// The week ahead, in the browser's time zone: a lane for each window, and one for what can go.

import { clock, fill, h, number, plural } from "./dom.js";
import { heading } from "./panels.js";

const HOUR = 3_600_000;
const DAY_NAME = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric" });
const EFFECTS = { Allows: "open", Freezes: "frozen", Limits: "limited" };
const TARGETS = { Pods: "pods", Nodes: "nodes", ImageRuns: "image runs" };

/** Tab stops at this many marks of a lane, and the arrow keys reach the rest. */
const MOST_STOPS = 14;
/** By lane, the words of the mark that was last tapped or focused. */
const captions = new Map();

function nearest(track, x) {
  const distance = (mark) => {
    const { left, right } = mark.getBoundingClientRect();
    return Math.max(left - x, x - right, 0);
  };
  return [...track.children].toSorted((a, b) => distance(a) - distance(b))[0];
}

/** Each mark has a `selector`, a `style` and a `title`, which is shown below the lane for a tap or the keyboard. */
function lane(board, name, detail, marks) {
  const key = `${name} ${detail.replace(/^[\d,]+/, "")}`;
  const choose = (title) => {
    if (captions.get(key) === title) return;
    captions.set(key, title);
    showWeek(board);
  };
  const buttons = marks.map(({ selector, style, title }, index) =>
    h(`button${selector}`, { type: "button", style, title, ariaLabel: `${name}: ${title}`, tabIndex: index < MOST_STOPS ? 0 : -1, onfocus: () => choose(title) }),
  );
  // A mark may be narrower than a finger.
  const onclick = ({ currentTarget, target, clientX }) => {
    const mark = target === currentTarget ? nearest(currentTarget, clientX) : target;
    mark?.focus();
    if (mark) choose(mark.title);
  };
  const onkeydown = ({ key, target }) => ({ ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling })[key]?.focus();
  const caption = marks.some((it) => it.title === captions.get(key)) && h("p.caption", captions.get(key));
  return h(".lane", { key }, h(".label", h("b", name), h("span", detail)), h(".track", { onclick, onkeydown }, buttons), caption);
}

export function showWeek(board) {
  const { at, until, windows, hours, imageTicks, resources } = board;
  const [start, end] = [new Date(at).getTime(), new Date(until).getTime()];
  const percent = (time) => (100 * (Math.min(Math.max(new Date(time), start), end) - start)) / (end - start);
  const place = (from, to) => ({ left: `${percent(from).toFixed(2)}%`, width: `${(percent(to) - percent(from)).toFixed(2)}%` });

  // Days are not all 24 hours long, so each midnight is asked of the calendar.
  const midnights = [...Array(9).keys()].map((days) => new Date(new Date(start).setHours(24 * days, 0, 0, 0)));
  const days = midnights.slice(0, -1).map((day, index) => {
    const style = place(day, midnights[index + 1]);
    const width = parseFloat(style.width);
    return width > 0 && h(`.day${day.getDay() % 6 === 0 ? ".weekend" : ""}`, { style }, width > 4 && DAY_NAME.format(day));
  });

  const most = Math.max(...hours.map(([, count]) => count));
  const bars = hours.map(([seconds, count]) => {
    const style = { ...place(seconds * 1000, seconds * 1000 + HOUR), height: `${Math.round(12 + 88 * Math.sqrt(count / most))}%` };
    return { selector: ".load", style, title: `${number(count)} can go from ${clock(seconds * 1000)}` };
  });
  const total = hours.reduce((sum, [, count]) => sum + count, 0);

  const openings = Map.groupBy(windows, (it) => `${it.budget} ${it.limit}`).values();
  const lanes = [...openings].map((spans) => {
    const [{ budget, target, effect, limit }] = spans;
    const marks = spans.map(({ opens, closes }) => {
      const title = `${EFFECTS[effect]} from ${opens ? clock(opens) : "now"} until ${closes ? clock(closes) : "after this week"}`;
      return { selector: `.window.${effect}`, style: place(opens ?? start, closes ?? end), title };
    });
    return lane(board, budget, `${TARGETS[target] ?? "everything"}: ${effect === "Allows" ? limit.replace("onlyDuring", "only in these windows") : limit}`, marks);
  });
  // A budget that never opens this week is the one that most needs to be seen.
  const shut = resources.filter((it) => it.isWindowed && !windows.some((span) => span.budget === it.name && span.effect === "Allows"));
  const tick = ({ at, held }) => ({ selector: held ? ".tick.held" : ".tick", style: { left: place(at, at).left }, title: clock(at) + (held ? `: ${held.message}` : "") });
  const runs = imageTicks.filter((it) => it.ticks.length > 0).map(({ policy, ticks }) => lane(board, policy, "image runs", ticks.map(tick)));

  const legend = Object.entries(EFFECTS).map(([effect, word]) => h("span", h(`i.window.${effect}`), word));
  fill(
    "week",
    heading("The week ahead", 0, h(".legend", legend, h("span", Intl.DateTimeFormat().resolvedOptions().timeZone))),
    h(
      ".calendar",
      h(".days", days),
      lane(board, "Can go", `${plural(total, "object")}, at the earliest`, bars),
      lanes,
      shut.map((it) => lane(board, it.name, "closed all week", [])),
      runs,
    ),
  );
}
