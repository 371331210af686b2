"use strict";
// The report: its totals, its filter, and the lists of groups and matches.

const report = JSON.parse(document.getElementById("data").textContent);

function reportTotals() {
  const found = report.matches.filter((match) => match.match).length;
  const near = report.matches.length - found;
  const totals = [
    report.groups.length && `${counted(report.groups.length, "group")} of duplicates`,
    found && counted(found, "match", "matches"),
    near && `${counted(near, "near video")} that did not match`,
  ];
  return totals.filter(Boolean).join(" · ") || "No matches";
}

function showReport(filter) {
  const wanted = (...texts) => texts.some((text) => printable(text).toLowerCase().includes(filter));
  const groups = report.groups.filter((group) => wanted("duplicate", ...group.members));
  const matches = report.matches.filter((match) => wanted(match.query, match.reference, match.relation));
  const section = (title, items, card) =>
    items.length > 0 &&
    html("section", {}, report.groups.length > 0 && html("h2", {}, title), pagedList(items, card));
  const sections = [
    section("Duplicates", groups, (group, index) => groupCard(group, { open: index === 0 })),
    section("Excerpts and overlaps", matches, (match, index) =>
      matchCard(match, { open: index === 0 && groups.length === 0 }),
    ),
  ].filter(Boolean);
  const nothing = html("p", { class: "notice" }, filter ? "Nothing fits the filter." : "No copy was found.");
  document.getElementById("results").replaceChildren(...(sections.length ? sections : [nothing]));
}

document.getElementById("totals").textContent = reportTotals();
document.getElementById("filter").addEventListener("input", (event) => {
  showReport(event.target.value.trim().toLowerCase());
});
showReport("");
