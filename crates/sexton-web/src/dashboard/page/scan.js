// What `sexton scan` finds, which is the first page while there is no policy.

import { fill, h, number } from "./dom.js";
import { heading } from "./panels.js";

const CATEGORIES = { Reclaimable: "Could be reclaimed", StopsDrains: "Would stop a drain or an upgrade", OtherTools: "Other tools that remove things" };

function finding({ message, frees, next, objects, count }) {
  const entry = ({ namespace, name, node, kind, message }) =>
    h("li", h("span.name", namespace ? `${namespace}/${name}` : name), kind === "Image" && ` on ${node}`, message && ` ${message}`);
  const rest = count - objects.length;
  return h(
    "details.finding",
    { key: message.replace(/^\d+/, "") },
    h("summary", h("b", message), frees && ` (${frees})`, h("span.why", "Next: ", next)),
    h("ul", objects.map(entry), rest > 0 && h("li", `${number(rest)} more are in `, h("code", "sexton scan -o json"))),
  );
}

export function showScan({ scan }, page) {
  document.body.classList.toggle("scanning", Boolean(scan));
  if (!scan) return fill("scan");
  const shown = scan.findings.filter((it) => page.matches(it.message, ...it.objects.map(({ namespace, name }) => `${namespace}/${name}`)));
  const section = ([category, title]) => {
    const own = shown.filter((it) => it.category === category);
    return h("section", heading(title, 0), own.map(finding), own.length === 0 && h("p.empty", page.isFiltered() ? "Nothing matches the filter." : "Nothing was found."));
  };
  fill(
    "scan",
    h("p.lead", "There is no policy yet, so nothing goes. ", h("code", "sexton scan --policies"), " prints dry-run policies for what is below."),
    scan.gaps.map((it) => h("p.banner", it)),
    Object.entries(CATEGORIES).map(section),
  );
}
