// How one match is drawn, in the report and on the server's page.

const LEAST_TIMELINE_SHARE = 0.3;
// The others show in the joins themselves, or hold for whole segments.
const MARKED_DIFFERENCES = ["overlay", "sound"];

function timelines(match, names, choose) {
  const lengths = SIDES.map(
    (side) => match.evidence?.[side].duration ?? Math.max(0, ...match.segments.map((s) => s[`${side}_end`])),
  );
  // One scale for both, unless that would leave too little of the shorter to see.
  const widths = lengths.map((length) => 1000 * Math.max(length / (Math.max(...lengths) || 1), LEAST_TIMELINE_SHARE));
  const place = (span, row) => {
    if (!lengths[row]) return [0, widths[row]];
    const [from, to] = span.map((time) => (widths[row] * time) / lengths[row]);
    const left = Math.min(from, widths[row] - 3);
    return [left, Math.max(to, left + 3)];
  };
  const bar = (row, [from, to], kind) =>
    svg("rect", { class: kind, x: from, y: row * 44, width: to - from, height: 12 });
  const joins = match.segments.map((segment, index) => {
    const [upper, lower] = SIDES.map((side, row) => place(spanOf(segment, side), row));
    // A reversed segment's ribbon crosses itself.
    const [[a, b], [c, d]] = [upper, segment.reversed ? [...lower].reverse() : lower];
    return svg(
      "g",
      { class: "join", "data-segment": index, click: () => choose({ segment: index }) },
      svg("path", { d: `M${a} 12H${b}C${b} 28 ${d} 28 ${d} 44H${c}C${c} 28 ${a} 28 ${a} 12Z` }),
      bar(0, upper, "shared"),
      bar(1, lower, "shared"),
    );
  });
  const marks = match.differences
    .filter(({ kind, end }) => end > 0 && MARKED_DIFFERENCES.includes(kind))
    .map(({ start, end }) => bar(0, place([start, end], 0), "differs"));
  const label = (side) =>
    html(
      "div",
      { class: "track-label" },
      html("span", {}, html("b", {}, capital(names[side])), " ", fileName(pathOf(match, side))),
      html("span", { class: "quiet" }, videoFacts(match.evidence?.[side])),
    );
  const chart = svg(
    "svg",
    { viewBox: "0 0 1000 56", preserveAspectRatio: "none", role: "img", "aria-label": "Both timelines" },
    widths.map((width, row) => bar(row, [0, width], "track")),
    joins,
    marks,
  );
  return html("div", { class: "timelines" }, label("query"), Math.max(...lengths) > 0 && chart, label("reference"));
}

function matrixFigure(match, names) {
  const { matrix } = match.evidence;
  const along = (side, time, ifStill) => {
    const [start, end] = matrix[`${side}_span`];
    return end > start ? (100 * (time - start)) / (end - start) : ifStill;
  };
  const lines = match.segments.map((segment, index) => {
    const across = [along("reference", segment.reference_start, 0), along("reference", segment.reference_end, 100)];
    const [x1, x2] = segment.reversed ? across.reverse() : across;
    const [y1, y2] = [along("query", segment.query_start, 50), along("query", segment.query_end, 50)];
    return svg("line", { "data-segment": index, x1, x2, y1, y2 });
  });
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Similarity matrix" },
    svg("image", { href: matrix.picture, width: 100, height: 100, preserveAspectRatio: "none" }),
    lines,
  );
  const axis = (side) => {
    const [start, end] = matrix[`${side}_span`].map((time) => (isPhoto(match, side) ? "" : clock(time)));
    return html(
      "div",
      { class: `axis ${side}` },
      [start, names[side], end].map((text) => html("span", {}, text)),
    );
  };
  return html(
    "figure",
    { class: "matrix" },
    html("div", { class: "plot" }, axis("reference"), axis("query"), plot),
    html("figcaption", {}, "Similarity: bluer is more alike"),
  );
}

function segmentTable(match, names, choose) {
  const moving = SIDES.filter((side) => !isPhoto(match, side));
  const hasPace = moving.length === 2;
  const rows = match.segments.map((segment, index) =>
    html(
      "tr",
      { "data-segment": index, click: () => choose({ segment: index }) },
      html("td", {}, html("button", { "aria-label": `Show segment ${index + 1}` }, String(index + 1))),
      moving.map((side) => html("td", {}, timeSpan(...spanOf(segment, side)), exactPlace(segment, side))),
      html("td", {}, editWords(segment, hasPace)),
      html("td", {}, segment.score.toFixed(2)),
    ),
  );
  const titles = [hasPace ? "Part" : "Place", ...moving.map((side) => capital(names[side])), "Changes", "Score"];
  return table("segments", titles, rows);
}

// The frame numbers and the timecodes that --exact adds.
function exactPlace({ frames }, side) {
  if (!frames) return null;
  const [first, last, from, to] = ["first", "last", "in", "out"].map((end) => frames[`${side}_${end}`]);
  return html(
    "small",
    {},
    dotted(first === last ? `frame ${first}` : `frames ${first}–${last}`, from && `${from} – ${to}`),
  );
}

function differenceList(match, names, choose) {
  const items = match.differences.map((difference, index) => {
    const moment = match.evidence?.moments.find((moment) => moment.difference === index);
    const words = differenceWords(difference, match, names);
    return moment ? button(words, () => choose(moment), { "data-difference": index }) : html("span", {}, words);
  });
  return html("div", { class: "choices differences" }, html("b", {}, "Differences"), items);
}

function evidenceNotices({ evidence }, names, remedies) {
  if (!evidence) return notice("Pictures are left out, as there are too many results before this one.");
  return SIDES.map((side) => sourceNotice(evidence[side], names[side], remedies[side]));
}

// The body sends "moment" with each segment or difference that is chosen. `extend` may add to it, and `remedies`
// say for a side what would bring its frames.
function matchBody(match, { names = SIDE_NAMES, remedies = {}, extend }) {
  const { evidence } = match;
  const videos = evidence ? SIDES.map((side) => ({ ...evidence[side], path: pathOf(match, side) })) : [];
  const frames = evidence && framePair(videos);
  let pictured = 0;
  const choose = (wanted) => {
    const isWanted = ({ segment, difference }) => segment === wanted.segment && difference === wanted.difference;
    if (evidence) {
      pictured = evidence.moments.findIndex(isWanted);
      fill(
        frames,
        SIDES.map((side) => frameFigure(evidence[side], evidence[side].frames[pictured], names[side])),
      );
    }
    for (const node of body.querySelectorAll("[data-segment]")) {
      node.classList.toggle("chosen", Number(node.dataset.segment) === wanted.segment);
    }
    for (const node of body.querySelectorAll("[data-difference]")) {
      node.setAttribute("aria-pressed", Number(node.dataset.difference) === wanted.difference);
    }
    body.dispatchEvent(new CustomEvent("moment", { detail: { segment: wanted.segment, pictured } }));
  };
  const [relation, amount] = relationWords(match, names);
  const compare = () => showComparison(videos, [0, 1], Math.max(pictured, 0));
  const stage = html(
    "div",
    { class: "stage" },
    frames,
    html("div", { class: "controls" }, canCompare(videos) && button("Compare zoomed", compare)),
  );
  const hasMatrix = evidence?.matrix && !SIDES.every((side) => isPhoto(match, side));
  const body = html(
    "div",
    { class: "body" },
    html("p", { class: "verdict" }, html("strong", {}, relation), amount),
    match.differences.length > 0 && differenceList(match, names, choose),
    timelines(match, names, choose),
    evidenceNotices(match, names, remedies),
    match.inexact_reason && notice(`The times are not exact to the frame: ${match.inexact_reason}.`),
    evidence && html("div", { class: "views" }, stage, hasMatrix && matrixFigure(match, names)),
    match.segments.length > 0 && segmentTable(match, names, choose),
  );
  extend?.(body, match);
  choose(evidence?.moments[0] ?? { segment: 0 });
  return body;
}

// Builds at once, unless the item's evidence has to be fetched first by `illustrate`.
function illustrated(item, illustrate, build) {
  if (item.evidence || !illustrate) return build();
  const waiting = html("div", { class: "body" });
  const load = async () => {
    fill(waiting, html("p", { class: "busy" }, "Reading the videos…"));
    try {
      item.evidence = await illustrate(item);
      waiting.replaceWith(build());
    } catch (error) {
      fill(waiting, notice(error.message, "bad", button("Retry", load)));
    }
  };
  load();
  return waiting;
}

// `only` names the one side to put in the heading, where the other is the same down the list.
function matchCard(match, options = {}) {
  const verb = html("span", { class: "quiet" }, ` ${RELATION_VERBS[match.relation] ?? "is no copy of"} `);
  const [query, reference] = SIDES.map((side) => fileName(pathOf(match, side)));
  const kinds = [...new Set(match.differences.map(({ kind }) => kind))];
  const isAway = SIDES.some((side) => match[`${side}_video`] && !match[`${side}_in_reach`]);
  const summary = [
    match.match ? badge(match.relation, "info") : badge(match.relation === "similar" ? "no match" : "same scene"),
    html("span", { class: "title" }, options.only ? { query, reference }[options.only] : [query, verb, reference]),
    kinds.length > 0 && html("span", { class: "quiet aside" }, kinds.join(", ")),
    isAway && badge("out of reach", "warning"),
    html("span", { class: "score", title: "Score, from 0 to 1" }, match.score.toFixed(2)),
  ];
  const body = () => illustrated(match, options.illustrate, () => matchBody(match, options));
  return card("match", summary, body, options.open);
}
