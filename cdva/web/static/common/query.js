// A query: what became of it, where its footage comes from, and its matches.

const STATUS_TONES = { matched: "info", clean: "good", "partly read": "warning", failed: "bad" };
const SOURCE_COLOURS = 8;

function queryFinding({ error, warnings, matches }) {
  const found = matches.filter((match) => match.match).length;
  if (error) return "Not searched";
  if (found) return counted(found, "match", "matches");
  return warnings.length ? "No match in what was read" : "No match";
}

// The query from start to end, with one source for each stretch. Choosing one calls `open` with it.
function overview({ duration, stretches }, open) {
  const sources = [...new Set(stretches.map((stretch) => stretch.reference))];
  const colour = ({ reference }) => `source-${sources.indexOf(reference) % SOURCE_COLOURS}`;
  const mark = ({ reference }) => String(sources.indexOf(reference) + 1);
  const blocks = stretches.map((stretch) =>
    button(mark(stretch), () => open(stretch), {
      class: colour(stretch),
      title: `${printable(stretch.path)}, ${timeSpan(...spanOf(stretch.segment, "query"))}`,
      tabindex: -1,
      "--from": stretch.segment.query_start / duration,
      "--to": stretch.segment.query_end / duration,
    }),
  );
  const rows = stretches.map((stretch) =>
    html(
      "tr",
      { click: () => open(stretch) },
      html("td", {}, timeSpan(...spanOf(stretch.segment, "query")), exactPlace(stretch.segment, "query")),
      html("td", {}, html("button", { class: `swatch ${colour(stretch)}` }, mark(stretch)), fileName(stretch.path)),
      html("td", {}, timeSpan(...spanOf(stretch.segment, "reference")), exactPlace(stretch.segment, "reference")),
      html("td", {}, editWords(stretch.segment)),
    ),
  );
  const covered = stretches.reduce((sum, { segment }) => sum + segment.query_end - segment.query_start, 0);
  const share = `${percent(Math.min(covered / duration, 1))} comes from ${counted(sources.length, "video")}`;
  return html(
    "div",
    { class: "overview" },
    html("div", { class: "strip" }, blocks),
    html(
      "div",
      { class: "axis" },
      [clock(0), share, clock(duration)].map((text) => html("span", {}, text)),
    ),
    table("stretches", ["In the query", "Source", "In the source", "Changes"], rows),
  );
}

function queryBody(query, options = {}) {
  const list = pagedList(query.matches, (match, index) =>
    matchCard(match, { ...options, only: "reference", open: index === 0 }),
  );
  const open = ({ reference }) => {
    const index = query.matches.findIndex((match) => match.reference === reference);
    while (list.querySelectorAll(".match").length <= index) list.lastChild.click();
    list.children[index].open = true;
    list.children[index].scrollIntoView({ behavior: "smooth", block: "start" });
  };
  return html(
    "div",
    { class: "findings" },
    query.error && notice(query.error, "bad"),
    query.warnings.map((warning) => notice(warning)),
    query.overview && overview(query.overview, open),
    list,
  );
}

function queryHeading(query) {
  return [
    badge(query.status, STATUS_TONES[query.status]),
    html("span", { class: "title" }, fileName(query.video ?? query.name)),
    html("span", { class: "finding" }, queryFinding(query)),
  ];
}

function queryCard(query, open, options) {
  if (query.matches.length) return card("query", queryHeading(query), () => queryBody(query, options), open);
  return html("div", { class: "card query" }, html("div", { class: "heading" }, queryHeading(query)), queryBody(query));
}

function querySections(queries) {
  const titles = { failed: "Failed", "partly read": "Partly read", matched: "Matched", clean: "Clean" };
  return Object.entries(titles).map(([status, title]) => ({
    title,
    items: queries.filter((query) => query.status === status),
    paths: (query) => [query.video ?? query.name, ...query.matches.map((match) => pathOf(match, "reference"))],
    labels: (query) => [status, ...query.matches.flatMap(matchLabels)],
    build: (query, open, fits) => {
      // The matches that fit the filter are shown alone, unless it is the query that fits.
      const fitting = query.matches.filter((match) => fits(matchPaths(match), [status, ...matchLabels(match)]));
      const isNarrowed = fitting.length > 0 && fitting.length < query.matches.length;
      return queryCard(isNarrowed ? { ...query, matches: fitting, overview: null } : query, open);
    },
  }));
}
