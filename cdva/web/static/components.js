"use strict";
// How a match is drawn, in the report and on the server's page. Names only ever become text nodes.

const SIDES = ["query", "reference"];
const SIDE_NAMES = { query: "query", reference: "reference" };
const RELATION_VERBS = { duplicate: "duplicates", contains: "contains", contained: "is in", overlap: "overlaps" };
const PAGE_SIZE = 50;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Spells out control codes, changes of direction and the stand-ins for bytes that are not UTF-8.
function printable(text) {
  const unprintable = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;
  return text.replace(unprintable, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function fileName(path) {
  return html("bdi", { class: "name" }, printable(path));
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const whole = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${whole}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function counted(count, one, many = `${one}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

function percent(share) {
  return share > 0 && share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`;
}

function capital(text) {
  return text[0].toUpperCase() + text.slice(1);
}

function spanOf(segment, side) {
  return [segment[`${side}_start`], segment[`${side}_end`]];
}

function verdict(match, { query, reference }) {
  const relation = {
    duplicate: "The two show the same footage from start to end.",
    contains: `The ${query} contains all of the ${reference}.`,
    contained: `The ${query} is an excerpt of the ${reference}.`,
    overlap: "The two share some footage, and each has more of its own.",
    "same-scene": "Not a copy. The two seem to show the same place or thing.",
    similar: "Not a copy. This is only one of the nearest videos.",
  }[match.relation];
  const coverage =
    ` The shared part is ${percent(match.query_coverage)} of the ${query} and ` +
    `${percent(match.reference_coverage)} of the ${reference}.`;
  return html("p", { class: "verdict" }, html("strong", {}, relation), match.match && coverage);
}

function edits({ speed, mirrored, rotation }) {
  const pace = speed > 1 ? `sped up to ${speed.toFixed(2)}×` : `slowed to ${speed.toFixed(2)}×`;
  const turn = rotation > 180 ? `${360 - rotation}° anticlockwise` : `${rotation}° clockwise`;
  const notes = [
    Math.abs(speed - 1) > 0.02 ? pace : "same speed",
    mirrored && "mirrored",
    rotation > 3 && rotation < 357 && `turned ${turn}`,
  ];
  return notes.filter(Boolean).join(", ");
}

function videoFacts({ duration, width, height } = {}) {
  const length = duration === undefined ? "" : duration ? clock(duration) : "still image";
  return [length, width && `${width}×${height}`].filter(Boolean).join(" · ");
}

function timelines(match, names, choose) {
  const lengths = SIDES.map(
    (side) => match.evidence?.[side].duration ?? Math.max(0, ...match.segments.map((s) => s[`${side}_end`])),
  );
  // One scale for both, unless that would leave too little of the shorter to see.
  const widths = lengths.map((length) => 1000 * Math.max(length / (Math.max(...lengths) || 1), 0.3));
  const place = (segment, row) => {
    if (!lengths[row]) return [0, widths[row]];
    const [from, to] = spanOf(segment, SIDES[row]).map((time) => (widths[row] * time) / lengths[row]);
    const left = Math.min(from, widths[row] - 3);
    return [left, Math.max(to, left + 3)];
  };
  const bar = (row, [from, to], kind) =>
    svg("rect", { class: kind, x: from, y: row * 52, width: to - from, height: 12 });
  const joins = match.segments.map((segment, index) => {
    const [[a, b], [c, d]] = [place(segment, 0), place(segment, 1)];
    return svg(
      "g",
      { class: "join", "data-segment": index, click: () => choose(index) },
      svg("path", { d: `M${a} 12H${b}C${b} 32 ${d} 32 ${d} 52H${c}C${c} 32 ${a} 32 ${a} 12Z` }),
      bar(0, [a, b], "shared"),
      bar(1, [c, d], "shared"),
    );
  });
  const label = (side) =>
    html(
      "div",
      { class: "track-label" },
      html("span", {}, html("b", {}, capital(names[side])), " ", fileName(match[side])),
      html("span", { class: "quiet" }, videoFacts(match.evidence?.[side])),
    );
  const chart = svg(
    "svg",
    { viewBox: "0 0 1000 64", preserveAspectRatio: "none", role: "img", "aria-label": "Both timelines" },
    widths.map((width, row) => bar(row, [0, width], "track")),
    joins,
  );
  return html("div", { class: "timelines" }, label("query"), chart, label("reference"));
}

// A drawing as large as a video's frame, with the matched region outlined over whatever it is given.
function outlined(video, region, label, picture) {
  const [width, height] = [video.width || 16, video.height || 9];
  const points = (region ?? []).map(([x, y]) => `${x * width},${y * height}`).join(" ");
  const [left, top, right, bottom] = picture?.box ?? [0, 0, 1, 1];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    picture?.picture &&
      svg("image", {
        href: picture.picture,
        x: left * width,
        y: top * height,
        width: (right - left) * width,
        height: (bottom - top) * height,
        preserveAspectRatio: video.width ? "none" : "xMidYMid",
      }),
    points && video.width && svg("polygon", { class: "region", points }),
  );
}

function frameFigure(match, side, index, names) {
  const video = match.evidence[side];
  const frame = video.frames[match.match ? match.evidence.pictured_segments.indexOf(index) : 0];
  const caption = capital(names[side]) + (frame && video.duration !== 0 ? ` at ${clock(frame.time)}` : "");
  const screen = frame?.picture
    ? outlined(video, match.segments[index]?.[`${side}_region`], caption, frame)
    : html("p", {}, frame ? "No picture" : "Only the longest segments have pictures");
  return html("figure", { class: "frame" }, html("div", { class: "screen" }, screen), html("figcaption", {}, caption));
}

function matrixFigure(match, names) {
  const { matrix } = match.evidence;
  const along = (side, time, ifStill) => {
    const [start, end] = matrix[`${side}_span`];
    return end > start ? (100 * (time - start)) / (end - start) : ifStill;
  };
  const lines = match.segments.map((segment, index) =>
    svg("line", {
      "data-segment": index,
      x1: along("reference", segment.reference_start, 0),
      x2: along("reference", segment.reference_end, 100),
      y1: along("query", segment.query_start, 0),
      y2: along("query", segment.query_end, 100),
    }),
  );
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Similarity matrix" },
    svg("image", { href: matrix.picture, width: 100, height: 100, preserveAspectRatio: "none" }),
    lines,
  );
  const axis = (side) => {
    const [start, end] = matrix[`${side}_span`].map(clock);
    const labels = [start, names[side], end].map((text) => html("span", {}, text));
    return html("div", { class: `axis ${side}` }, labels);
  };
  return html(
    "figure",
    { class: "matrix" },
    html("div", { class: "plot" }, axis("reference"), axis("query"), plot),
    html("figcaption", {}, "Similarity: bluer is more alike"),
  );
}

function segmentTable(match, names, choose) {
  const titles = ["Segment", capital(names.query), capital(names.reference), "Speed and pose", "Score"];
  const rows = match.segments.map((segment, index) =>
    html(
      "tr",
      { "data-segment": index, click: () => choose(index) },
      html("td", {}, html("button", { "aria-label": `Show segment ${index + 1}` }, String(index + 1))),
      SIDES.map((side) => html("td", {}, spanOf(segment, side).map(clock).join(" – "))),
      html("td", {}, edits(segment)),
      html("td", {}, segment.score.toFixed(2)),
    ),
  );
  const head = html("tr", {}, titles.map((title) => html("th", {}, title)));
  return html("div", { class: "segments" }, html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

function shortcomings({ evidence }, names) {
  if (!evidence) return ["Pictures are left out, as there are too many results before this one."];
  const from = (origin) =>
    SIDES.filter((side) => evidence[side].pictures_from === origin).map((side) => `the ${names[side]}`);
  const [tiny, none] = [from("descriptor"), from(null)];
  return [
    tiny.length > 0 &&
      `The source video is out of reach for ${tiny.join(" and ")}, so a tiny grey picture from the ` +
        "descriptor stands in for the frame. Times and scores do not depend on the source.",
    none.length > 0 && `No picture is within reach for ${none.join(" and ")}.`,
    !evidence.matrix && "The similarity matrix needs keyframes of both videos, which are out of reach.",
  ].filter(Boolean);
}

// The body sends "segment" with the number of each segment that is chosen. `extend` may add to it.
function matchBody(match, { names = SIDE_NAMES, extend }) {
  const frames = html("div", { class: "frames" });
  const choose = (index) => {
    if (match.evidence) frames.replaceChildren(...SIDES.map((side) => frameFigure(match, side, index, names)));
    for (const node of body.querySelectorAll("[data-segment]")) {
      node.classList.toggle("chosen", Number(node.dataset.segment) === index);
    }
    body.dispatchEvent(new CustomEvent("segment", { detail: index }));
  };
  const body = html(
    "div",
    { class: "body" },
    verdict(match, names),
    timelines(match, names, choose),
    match.evidence && html("div", { class: "views" }, frames, match.evidence.matrix && matrixFigure(match, names)),
    match.segments.length > 0 && segmentTable(match, names, choose),
    shortcomings(match, names).map((text) => html("p", { class: "notice" }, text)),
  );
  extend?.(body, match);
  choose(match.evidence?.pictured_segments[0] ?? 0);
  return body;
}

// The body is built when first opened, which keeps a long list light.
function card(kind, summary, buildBody, open) {
  const details = html("details", { class: `card ${kind}`, open: Boolean(open) }, html("summary", {}, summary));
  const build = () => details.open && details.children.length === 1 && details.append(buildBody());
  details.addEventListener("toggle", build);
  build();
  return details;
}

// `only` names the one side to put in the heading, where the other is the same down the list.
function matchCard(match, options = {}) {
  const verb = html("span", { class: "quiet" }, ` ${RELATION_VERBS[match.relation] ?? "resembles"} `);
  const title = options.only ? fileName(match[options.only]) : [fileName(match.query), verb, fileName(match.reference)];
  const summary = [
    html("span", { class: match.match ? "badge found" : "badge" }, match.relation),
    html("span", { class: "title" }, title),
    html("span", { class: "score", title: "Score, from 0 to 1" }, match.score.toFixed(2)),
  ];
  return card("match", summary, () => matchBody(match, options), options.open);
}

function groupCard(group, { open }) {
  const summary = [
    html("span", { class: "badge found" }, counted(group.members.length, "file")),
    html("span", { class: "title" }, fileName(group.best)),
  ];
  const memberCard = (match, index) => {
    const [best, copy] = match.query === group.best ? SIDES : [...SIDES].reverse();
    return matchCard(match, { names: { [best]: "best file", [copy]: "copy" }, only: copy, open: index === 0 });
  };
  const body = () =>
    html(
      "div",
      { class: "body" },
      html("p", { class: "verdict" }, html("strong", {}, "Best: "), fileName(group.best), ` (${printable(group.reason)})`),
      pagedList(group.matches, memberCard),
      pagedList(group.unpaired, (member) => html("p", {}, "Also in this group: ", fileName(member))),
    );
  return card("group", summary, body, open);
}

function pagedList(items, build) {
  const more = html("button", { class: "more", click: () => showMore() });
  const list = html("div", { class: "list" }, more);
  let shown = 0;
  const showMore = () => {
    const page = items.slice(shown, shown + PAGE_SIZE * (shown ? 4 : 1));
    more.before(...page.map((item) => build(item, shown++)));
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    if (shown === items.length) more.remove();
  };
  showMore();
  return list;
}
