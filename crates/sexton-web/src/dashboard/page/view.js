// What is being looked at. It lives in the address, so that it can be linked to, and Back works.

const KEYS = ["q", "reason", "kind", "namespace", "name", "uid"];

export function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""]));
}

/** With `replaces`, Back skips the view that it leaves. */
export function changeView(changes, replaces = false) {
  const view = { ...currentView(), ...changes };
  const hash = String(new URLSearchParams(KEYS.filter((key) => view[key]).map((key) => [key, view[key]])));
  if (hash === location.hash.slice(1)) return;
  history[replaces ? "replaceState" : "pushState"](null, "", hash ? `#${hash}` : location.pathname);
}
