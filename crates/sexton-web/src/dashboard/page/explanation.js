// One object's explanation: what `sexton explain -o json` prints, laid out.

import { bytes, clock, fill, h, number, pill, relative } from "./dom.js";

const facts = (pairs) => h("dl", pairs.filter((it) => it && it[1]).map(([name, ...value]) => [h("dt", name), h("dd", value)]));
const part = (kind, name, pairs) => h("section", h("h3", h("span.namespace", `${kind} `), name), facts(pairs));

function verdict(it, now) {
  const action = `${it.action}${it.dryRun ? ", in a dry run" : ""}`;
  return h(
    `.verdict.${it.verdict}`,
    h("p", pill(it.verdict), h("b", it.reason), it.notBefore && relative(it.notBefore, now)),
    h("p", it.message),
    it.then && h("p.then", `${it.then.reason === "NeverOpen" ? "But" : "Then"} ${it.then.message}`),
    h("p.namespace", `${action}, by ${it.policy}/${it.rule}`),
  );
}

function finding({ matches, failedField, spared, due, clock: timer }, now) {
  if (spared) return `no: ${failedField} matches, and the moves of other pods mend that`;
  if (!matches) return failedField ? `no: ${failedField} does not match` : "no";
  const answer = due && new Date(due) > new Date(now) ? `not until ${clock(due)}` : "yes";
  return timer ? `${answer}: ${timer.field} is ${timer.wait} from ${clock(timer.since)} (${timer.source})` : answer;
}

const protection = (it) => ["protection", h("b", `${it.reason}: `), it.message];

function policy(it, now) {
  const scope = it.suspend ? "suspended" : it.inScope ? "selects it" : it.excludedBy ? `${it.excludedBy} leaves it out` : "unknown";
  return part(it.kind, it.name, [
    ["scope", scope],
    ...it.rules.map((rule) => [rule.name, finding(rule, now)]),
    ...(it.protections ?? []).map(protection),
    it.judgement && ["verdict", pill(it.judgement.verdict), it.judgement.reason],
  ]);
}

const budget = ({ name, error, closedUntil, byReason = [], group }) =>
  part("Budget", name, [
    ["invalid", error],
    ["group", group.name],
    closedUntil && ["closed", `until ${clock(closedUntil)}`],
    ...byReason.map((it) => [`for ${it.reason}`, it.closedUntil ? `closed until ${clock(it.closedUntil)}` : "open"]),
    ...group.limits.map((it) => ["limit", `${it.limit}: ${it.active ? `${it.used} of ${it.allowed} used` : "not active"}`]),
  ]);

function pods(all) {
  const fate = ({ role, destination }) =>
    ({ Moves: destination ? `moves to ${destination}` : "has nowhere to go", Terminating: "is waited for" })[role] ?? "goes with the node";
  const line = (it) => h("li", h("span.name", `${it.namespace}/${it.name}`), ` ${[fate(it), ...it.hindrances.map((it) => it.message)].join("; ")}`);
  return h("section", h("h3", "Its pods"), h("ul", all.map(line)));
}

const removal = (it, now) =>
  part("Removal of", it.name, [
    ["at", `${clock(it.at)}, `, relative(it.at, now)],
    ["by", `${it.policy}/${it.rule} (${it.action}${it.outcome === "Removed" ? "" : "; the answer was lost"})`],
    ["why", it.message],
    ["status then", it.status],
    ["workload", it.owner],
    ["uid", it.uid],
  ]);

function frame({ kind, namespace, name }, ...body) {
  const close = h("button", { type: "button", key: "close", ariaLabel: "Close", onclick: () => document.getElementById("explanation").close() }, "✕");
  fill("explanation", h("article", h("header", h("h2", h("span.namespace", namespace ? `${namespace}/` : `${kind.toLowerCase()}/`), name), close), body));
}

/** With no `answer`, the object is not known. */
export function showExplanation(subject, answer) {
  if (!answer) return frame(subject, h("p.empty", "It is gone, and no removal of it is on record."));
  const { at, object, status, decisions, policies, budgets, doubt, protections = [], ignoredBudgets = [], removals = [] } = answer;
  const stays = status !== "Gone" && decisions.length === 0 && h(".verdict.Wait", h("p", doubt ? `It may go: ${doubt}.` : "It stays: no rule matches."));
  frame(
    subject,
    decisions.flatMap((it) => [it, ...it.alsoMatched]).map((it) => verdict(it, at)),
    stays,
    facts([
      ["status", status],
      object.workload && ["workload", `${object.workload.kind}/${object.workload.name}`],
      object.kind === "Pod" && ["node", object.node],
      ...protections.map(protection),
    ]),
    policies.toSorted((a, b) => b.inScope - a.inScope).map((it) => policy(it, at)),
    budgets.map(budget),
    ignoredBudgets.map((name) => part("Budget", name, [["state", "it does not apply: a dead pod serves nothing, so its removal is no disruption"]])),
    answer.pods?.length > 0 && pods(answer.pods),
    removals.map((it) => removal(it, at)),
  );
}

export function showImageRun(subject, run) {
  if (!run) return frame(subject, h("p.empty", "It is no longer among the latest runs."));
  const { phase, message, counts, removed } = run.status;
  frame(
    subject,
    facts([["policy", run.policy], ["phase", phase], ["message", message], [run.dryRun ? "would go" : "removed", `${number(removed)} images, ${bytes(run.status.bytes)}`]]),
    part("Its", "nodes", Object.entries(counts).map(([outcome, count]) => [outcome, number(count)])),
    h("p.empty", "Each node and image is in ", h("code", `kubectl get imagerun ${run.name} -o yaml`)),
  );
}
