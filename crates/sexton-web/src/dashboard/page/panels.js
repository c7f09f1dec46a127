// The counts, the lists and the work in progress.

import { between, bytes, clock, fill, h, number, pill, plural, relative } from "./dom.js";

const DRAINING = ["Tainting", "Checking", "Evicting", "Detaching"];
const AFTER_DRAINING = { Drain: ["Drained", "Returning"], Reboot: ["Ordering", "Rebooting", "Returning", "Recovering"] };

export const heading = (title, count, ...more) => h("h2", title, count > 0 && h("span.count", number(count)), more);
const empty = (text) => h("p.empty", text);
const title = (it) => h("span.name", h("span.namespace", it.namespace ? `${it.namespace}/` : "node/"), it.name);

export function showSource({ source, at, pods, nodes }, isLost) {
  const state = isLost || source.failure ? "Stale" : source.isLive ? "Live" : source.isSnapshot ? "Snapshot" : "Preview";
  const size = [source.namespace, plural(pods, "pod"), nodes > 0 && plural(nodes, "node"), clock(at)];
  fill("source", h(`span.state.${state}`, state), size.filter(Boolean).join(" · "));
}

export function showBanners(board, isLost) {
  const { source, paused, unchecked, gaps, cutShort, at } = board;
  const stale = isLost ? "sexton dashboard does not answer" : source.failure;
  const notes = [
    source.hasFiles && "The policies are from files, and need not be in force.",
    ...source.notes,
    ...gaps,
    ...cutShort.map(([budget, end]) => `Budget ${budget} has too many windows: they are shown until ${clock(end)}.`),
        !board.scan && unchecked.length > 0 && `Unchecked, so a run may hold back more: ${unchecked.join(", ")}.`,
  ];
  fill(
    "banners",
    stale && h("p.banner.Remove", `This is as of ${clock(at)}: ${stale}`),
    paused && h("p.banner.Defer", paused),
    notes.filter(Boolean).map((note) => h("p.banner", note)),
  );
}

export function showCounts({ counts }) {
  const tile = (tone, count, label) => h(`.tile.${count > 0 ? tone : "none"}`, h("strong", number(count)), h("span", label));
  fill(
    "counts",
    tile("Remove", counts.now, "go now"),
    counts.rehearsed > 0 && tile("Wait", counts.rehearsed, "would go, in a dry run"),
    tile("Wait", counts.soon, "go within a day"),
    tile("Defer", counts.deferred, "wait their turn"),
    tile("Block", counts.blocked, "are protected"),
    tile("Removed", counts.removed, "went in the last day"),
  );
}

/** What another policy makes of the same object. */
function other({ policy, rule, action, dryRun, verdict, reason, at }, now) {
  const when = verdict === "Remove" ? "now" : at ? relative(at, now) : `but for ${reason}`;
  return h("span.why.also", h("span.rule", `${policy}/${rule}`), dryRun ? `in a dry run, would ${action} it ` : `would ${action} it `, when);
}

function row(it, now, page) {
  const label = { Defer: it.reason, Block: it.reason, Unknown: "Unknown" }[it.verdict] ?? it.action;
  const isNever = it.then?.reason === "NeverOpen";
  const then = it.then && h("span.then", isNever ? ` · but ${it.then.message}` : it.at ? ` · waits for ${it.then.reason}` : ` · will be held: ${it.then.message}`);
  return h(
    "button.row",
    { type: "button", key: it.uid, onclick: () => page.open(it) },
    h(".what", title(it), h("span.why", h("span.rule", `${it.policy}/${it.rule}`), it.message, then), it.also.map((it) => other(it, now))),
    h(".fate", h("span", it.dryRun && pill("dry run", "Wait"), pill(label, it.verdict)), isNever ? h("span.never", "never") : it.at && relative(it.at, now)),
  );
}

function list(board, id, nothing, page) {
  const { rows, total } = board[id];
  const rest = total - rows.length;
  const more = h("button.more", { type: "button", onclick: () => page.showMore(id) }, `${number(rest)} more`);
  return [rows.map((it) => row(it, board.at, page)), total === 0 && empty(nothing), rest > 0 && more];
}

export function showLists(board, page) {
  const unless = (text) => (page.isFiltered() ? "Nothing matches the filter." : text);
  const held = board.counts.deferred + board.counts.blocked;
  const nothing = board.hasPolicies ? "No rule matches anything, now or by time alone." : "There is no policy, so nothing goes.";
  fill("next", heading("Goes next", board.next.total), list(board, "next", held > 0 ? "All that matches is held back for now." : unless(nothing), page));
  fill("history", heading("History", board.history.total), list(board, "history", unless("No removal is on record."), page));

  const chosen = page.reason();
  const chip = ({ verdict, reason, count }) => {
    const properties = { type: "button", key: reason, ariaPressed: String(chosen === reason), onclick: () => page.toggleReason(reason) };
    return h(`button.chip.${verdict}`, properties, reason, h("b", number(count)));
  };
  const reasons = board.reasons.toSorted((a, b) => b.count - a.count);
  // The chosen one stays while it has no rows, since it still filters.
  if (chosen && !reasons.some((it) => it.reason === chosen)) reasons.push({ verdict: "Wait", reason: chosen, count: 0 });
  fill(
    "held",
    heading("Held back", board.held.total),
    reasons.length > 0 && h(".chips", reasons.map(chip)),
    list(board, "held", chosen && held > 0 ? `Nothing here is held back by ${chosen}.` : unless("Nothing that is due is held back."), page),
  );
}

export function showRolls({ rolls, assumptions, at }, page) {
  const roll = ({ policy, policyKind, namespace, kind, ends, removed, later, staying }) => {
    const parts = [plural(removed, kind === "Node" ? "node" : "live pod"), later > 0 && `${number(later)} later`, staying > 0 && `${number(staying)} held back`];
    return h(
      ".row",
      { key: `${policyKind} ${namespace}/${policy}` },
      h(".what", h("span.name", h("span.namespace", `${policyKind} `), namespace ? `${namespace}/${policy}` : policy), h("span.why", parts.filter(Boolean).join(", "))),
      h(".fate", ends ? [h("span", `ends ${clock(ends)}`), relative(ends, at)] : "ends later"),
    );
  };
  const shown = rolls.filter((it) => page.matches(it.policyKind, it.namespace, it.policy));
  const assumed = h("details.finding", h("summary", "What this assumes"), h("ul", assumptions.map((it) => h("li", it))));
  fill("rolls", shown.length > 0 && [heading("When rolls end", shown.length), shown.map(roll), assumed]);
}

function drain(it, now, page) {
  const stages = [...DRAINING, ...(AFTER_DRAINING[it.action] ?? ["Releasing", "Released"])];
  const reached = it.stage === "Overdue" ? stages.length : stages.indexOf(it.stage === "Stalled" ? "Rebooting" : it.stage);
  const steps = stages.map((stage, index) => h(`span.${index < reached ? "done" : index === reached ? "busy" : "todo"}`, { title: stage }));
  return h(
    "button.row",
    { type: "button", key: it.uid, onclick: () => page.open(it) },
    h(".what", title(it), h("span.why", h("span.rule", `${it.policy}/${it.rule}`), it.message), h(".meter", steps)),
    h(".fate", pill(it.stage, ["Undoing", "Overdue", "Stalled"].includes(it.stage) ? "Remove" : "Defer"), h("time", `for ${between(it.began, now)}`)),
  );
}

function imageRun(run, now, page) {
  const { phase, counts, removed, completionTime } = run.status;
  const shares = [["done", counts.succeeded], ["failed", counts.failed], ["busy", counts.running], ["todo", counts.pending]];
  const total = shares.reduce((sum, [, count]) => sum + count, 0);
  const summary = `${counts.succeeded + counts.failed} of ${plural(total, "node")}, ${plural(removed, "image")}, ${bytes(run.status.bytes)}`;
  return h(
    "button.row",
    { type: "button", key: run.name, onclick: () => page.open({ kind: "ImageRun", name: run.name }) },
    h(
      ".what",
      h("span.name", h("span.namespace", "imagerun/"), run.name),
      h("span.why", h("span.rule", run.policy), summary),
      h(".meter", shares.map(([tone, count]) => count > 0 && h(`span.${tone}`, { style: { flexGrow: count } }))),
    ),
    h(
      ".fate",
      h("span", run.dryRun && pill("dry run", "Wait"), pill(phase, { Running: "Defer", Succeeded: "Removed", Failed: "Remove" }[phase] ?? "Wait")),
      completionTime && relative(completionTime, now),
    ),
  );
}

export function showProgress({ drains, launches, imageRuns, at }, page) {
  const launch = (it) =>
    h(".row", h(".what", h("span.name", h("span.namespace", "launch/"), it.id), h("span.why", h("span.rule", it.policy), it.offering)), h(".fate", pill(it.stage, "Removed")));
  const rows = [
    ...drains.filter((it) => page.matches("node", it.name, it.policy, it.rule, it.stage)).map((it) => drain(it, at, page)),
    ...launches.filter((it) => page.matches("launch", it.id, it.policy, it.offering)).map(launch),
    ...imageRuns.filter((it) => page.matches("imagerun", it.name, it.policy, it.status.phase, it.dryRun ? "dry run" : "")).map((it) => imageRun(it, at, page)),
  ];
  fill("progress", heading("Drains and image runs", rows.length), rows, rows.length === 0 && empty(page.isFiltered() ? "Nothing matches the filter." : "None is in progress."));
}

export function showResources({ resources }) {
  const entry = ({ kind, namespace, name, state }) =>
    h("span", h("span.namespace", `${kind} `), namespace ? `${namespace}/${name}` : name, state !== "Active" && pill(state, ["Invalid", "CannotRun"].includes(state) ? "Remove" : "Wait"));
  fill("resources", resources.map(entry));
}
