// What the page is showing, and keeping that current.

import { showWeek } from "./calendar.js";
import { showExplanation, showImageRun } from "./explanation.js";
import { showBanners, showCounts, showLists, showProgress, showResources, showRolls, showSource } from "./panels.js";
import { showScan } from "./scan.js";
import { changeView, currentView } from "./view.js";

const FIRST_ROWS = 6;
const MOST_NEW_ROWS = 2000;
/** Milliseconds, after which the page says that it is stale. */
const PATIENCE = 20_000;
const NO_OBJECT = { kind: "", namespace: "", name: "", uid: "" };
const [filter, dialog] = ["filter", "explanation"].map((id) => document.getElementById(id));
const rows = { next: FIRST_ROWS, held: FIRST_ROWS, history: FIRST_ROWS };
let board = null;
let latest = 0;
/** The list whose "more" was pressed, and how many rows it had. */
let grown = null;
/** What the open explanation is of, and the list that it was opened from. */
let opened = null;
/** One step of Back undoes all that was typed in one go. */
let isTyping = false;

const words = () => filter.value.toLowerCase().split(/\s+/).filter(Boolean);

/** What the panels may ask and do. */
const page = {
  reason: () => currentView().reason,
  isFiltered: () => words().length > 0,
  matches: (...texts) => words().every((word) => texts.join("/").toLowerCase().includes(word)),
  showMore(list) {
    grown = [list, board[list].rows.length];
    rows[list] += Math.min(3 * rows[list], MOST_NEW_ROWS);
    load();
  },
  toggleReason: (chosen) => go({ reason: page.reason() === chosen ? "" : chosen }),
  open({ kind, namespace, name, uid }) {
    // A drag over a row's text selects it, and opens nothing.
    if (getSelection().isCollapsed || !document.activeElement.contains(getSelection().anchorNode)) go({ kind, namespace, name, uid });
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

/** Opens, refreshes or closes the explanation, as the address says. */
async function explain() {
  const [address, { q, reason, ...subject }] = [location.hash, currentView()];
  if (!subject.name) return dialog.close();
  if (subject.kind === "ImageRun") {
    if (!board) return;
    showImageRun(subject, board.imageRuns.find((it) => it.name === subject.name));
  } else {
    const answer = await ask("explain", subject).catch(() => showState(true));
    if (answer === undefined || address !== location.hash) return;
    showExplanation(subject, answer);
  }
  if (dialog.open || opened) return;
  opened = { key: subject.uid || subject.name, list: document.activeElement.closest("section") };
  dialog.showModal();
}

async function load(extra = {}) {
  const [turn, { q, reason }] = [++latest, currentView()];
  const answer = await ask("board", { q, reason, ...rows, ...extra }).catch(() => null);
  // A slow answer must not replace a later one.
  if (turn !== latest) return;
  if (!answer) return showState(true);
  board = answer;
  showState(false);
  for (const show of [showScan, showCounts, showWeek, showRolls, showLists, showProgress, showResources]) show(board, page);
  if (grown) document.querySelectorAll(`#${grown[0]} .row`)[grown[1]]?.focus();
  grown = null;
}

function showView() {
  const { q } = currentView();
  if (filter.value !== q) filter.value = q;
  return Promise.all([load(), explain()]);
}

function go(changes) {
  isTyping = false;
  changeView(changes);
  showView();
}

async function poll() {
  try {
    if (document.hidden && board) return;
    await load({ poll: "" });
    await explain();
  } finally {
    setTimeout(poll, 1000 * (board?.source.refreshSeconds ?? 1));
  }
}

/** To the row that was explained or, if that has gone, to what took its place. */
function returnFocus() {
  const all = [...(opened?.list ?? document).querySelectorAll(".row")];
  const own = all.find((it) => it.dataset.key === opened?.key);
  (own ?? (opened?.list && (all[0] ?? filter)))?.focus();
  opened = null;
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

filter.oninput = () => {
  changeView({ q: filter.value }, isTyping);
  isTyping = true;
  load();
};
filter.onchange = () => (isTyping = false);
window.onhashchange = () => {
  isTyping = false;
  showView();
};
dialog.onclick = (event) => event.target === dialog && dialog.close();
dialog.onclose = () => {
  changeView(NO_OBJECT);
  returnFocus();
};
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
filter.value = currentView().q;
poll();
setTheme(localStorage.getItem("theme"));
