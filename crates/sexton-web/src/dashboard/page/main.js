// What the page is showing, and keeping that current.

import { showWeek } from "./calendar.js";
import { showExplanation, showImageRun } from "./explanation.js";
import { showBanners, showCounts, showLists, showProgress, showResources, showSource } from "./panels.js";

const FIRST_ROWS = 6;
const MOST_ROWS = 1000;
/** Milliseconds, after which the page says that it is stale. */
const PATIENCE = 20_000;
const [filter, dialog] = ["filter", "explanation"].map((id) => document.getElementById(id));
const rows = { next: FIRST_ROWS, held: FIRST_ROWS, history: FIRST_ROWS };
const linked = new URLSearchParams(location.hash.slice(1));
let reason = linked.get("reason") ?? "";
let board = null;
let subject = null;
let latest = 0;
filter.value = linked.get("q") ?? "";

const words = () => filter.value.toLowerCase().split(/\s+/).filter(Boolean);

/** What the panels may ask and do. */
const page = {
  reason: () => reason,
  isFiltered: () => words().length > 0,
  matches: (...texts) => words().every((word) => texts.join("/").toLowerCase().includes(word)),
  canShowMore: (list) => rows[list] < MOST_ROWS,
  showMore(list) {
    rows[list] = Math.min(4 * rows[list], MOST_ROWS);
    load();
  },
  toggleReason(chosen) {
    reason = reason === chosen ? "" : chosen;
    load();
  },
  async open({ kind, namespace, name, uid }) {
    subject = { kind, namespace: namespace ?? "", name, uid };
    if ((await explain()) && !dialog.open) dialog.showModal();
  },
};

/** Null if there is no such thing. */
async function ask(route, query) {
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(PATIENCE) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function showState(isLost) {
  if (!board) return;
  showSource(board, isLost);
  showBanners(board, isLost);
}

/** Returns whether there is an explanation to look at. */
async function explain() {
  const asked = subject;
  if (asked.kind === "ImageRun") {
    showImageRun(asked, board.imageRuns.find((it) => it.name === asked.name));
    return true;
  }
  const answer = await ask("explain", asked).catch(() => showState(true));
  if (answer === undefined || asked !== subject) return false;
  showExplanation(asked, answer);
  return true;
}

async function load(extra = {}) {
  const turn = ++latest;
  const wanted = Object.entries({ q: filter.value, reason }).filter(([, value]) => value);
  history.replaceState(null, "", wanted.length > 0 ? `#${new URLSearchParams(wanted)}` : location.pathname);
  const answer = await ask("board", { ...Object.fromEntries(wanted), ...rows, ...extra }).catch(() => null);
  // A slow answer must not replace a later one.
  if (turn !== latest) return;
  if (!answer) return showState(true);
  board = answer;
  if (reason && !board.reasons.some((it) => it.reason === reason)) return page.toggleReason(reason);
  showState(false);
  for (const show of [showCounts, showWeek, showLists, showProgress, showResources]) show(board, page);
}

async function poll() {
  try {
    if (document.hidden && board) return;
    await load({ poll: "" });
    if (dialog.open) await explain();
  } finally {
    setTimeout(poll, 1000 * (board?.source.refreshSeconds ?? 1));
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

filter.oninput = () => load();
dialog.onclick = (event) => event.target === dialog && dialog.close();
document.onvisibilitychange = () => document.hidden || load({ poll: "" });
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === filter) return;
  event.preventDefault();
  filter.focus();
};
document.getElementById("theme").onclick = () => {
  const current = document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(current === "dark" ? "light" : "dark");
  localStorage.setItem("theme", document.documentElement.dataset.theme);
};
poll();
setTheme(localStorage.getItem("theme"));
