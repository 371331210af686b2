// The report: its totals, and the results of a search or of dedup.

const report = JSON.parse(element("data").textContent);

function queryTotals(queries) {
  const matches = queries.flatMap((query) => query.matches).filter((match) => match.match);
  const statuses = Object.keys(STATUS_TONES).map((status) => {
    const count = queries.filter((query) => query.status === status).length;
    return count > 0 && `${number(count)} ${status}`;
  });
  const accounted = `${counted(queries.length, "query", "queries")}: ${statuses.filter(Boolean).join(", ")}`;
  return dotted(queries.length > 0 && accounted, matches.length > 0 && counted(matches.length, "match", "matches"));
}

const nothing = !report.duplicates && !report.queries.length && emptyState("There are no matches to show.");
fill(element("totals"), dotted(queryTotals(report.queries), report.duplicates && duplicatesTotals(report.duplicates)));
fill(
  element("results"),
  faultsCard(report.faults),
  report.queries.length > 0 && filteredSections(querySections(report.queries)),
  report.duplicates && duplicatesView(report.duplicates),
  nothing,
);
