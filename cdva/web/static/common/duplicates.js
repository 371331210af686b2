// What dedup found, laid out to decide by: in its report, and on the server's page.

const MEMBER_STATES = {
  best: ["best", "info", "The copy nearest the original"],
  verified: ["verified", "good", "Confirmed against the best copy's own pixels and sound"],
  unverified: ["unverified", "warning", "Only the descriptors were compared"],
  "out-of-reach": ["out of reach", "warning", "The file is not where it was last seen"],
};
const PAIR_NAMES = { query: "first", reference: "second" };

function memberPath(file) {
  return file.video ?? file.name;
}

function memberFacts(file) {
  const traits = dotted(
    file.codec,
    file.bit_depth > 8 && `${file.bit_depth}-bit`,
    file.hdr && "HDR",
    file.detail && file.detail < 0.7 * file.height && `detail of ${file.detail} lines`,
  );
  const sound =
    file.sound_tracks == null ? "sound unknown" : file.sound_tracks ? counted(file.sound_tracks, "track") : "no sound";
  return [
    [byteSize(file.size)],
    [lengthOf(file.duration)],
    [`${file.width}×${file.height}`, traits],
    [file.duration > 0 && file.frame_rate && `${number(file.frame_rate, 3)} fps`],
    [file.duration > 0 && sound, file.subtitle_tracks > 0 && counted(file.subtitle_tracks, "subtitle")],
  ];
}

function memberRow(group, file, plan, compare, isFound) {
  const [state, tone, meaning] = MEMBER_STATES[file.state];
  const path = printable(memberPath(file));
  const keep = html("input", { type: "radio", "aria-label": `Keep ${path}`, change: () => plan.keep(group, file) });
  const move = html("input", {
    type: "checkbox",
    "aria-label": `Move ${path}`,
    change: () => plan.tick(file, move.checked),
  });
  const picture = thumbnail(group.evidence?.[group.files.indexOf(file)], path);
  const row = html(
    "tr",
    { class: isFound && "found" },
    html("td", { class: "keep" }, html("label", {}, keep, html("span", {}, "Keep"))),
    html("td", { class: "move" }, html("label", {}, move, html("span", {}, "Move"))),
    html(
      "td",
      { class: "video" },
      html(
        "div",
        {},
        compare ? button(picture, compare, { class: "plain", title: "Compare zoomed" }) : picture,
        fileName(memberPath(file)),
      ),
    ),
    memberFacts(file).map(([fact, more]) =>
      html("td", { class: "fact" }, fact, more && html("small", {}, printable(more))),
    ),
    html(
      "td",
      { class: "state", title: meaning },
      badge(state, tone),
      file.state === "best" && !file.in_reach && badge("out of reach", "warning"),
      file.damaged && badge("damaged", "bad"),
    ),
  );
  plan.follow(row, () => {
    Object.assign(keep, { checked: file === plan.keeper(group), disabled: !file.in_reach });
    Object.assign(move, { checked: plan.moves(group, file), disabled: !plan.canMove(group, file) });
    row.classList.toggle("moved", move.checked);
  });
  return row;
}

function groupBody(group, plan, fits) {
  const videos = (group.evidence ?? []).map((video, index) => ({ ...video, path: memberPath(group.files[index]) }));
  const compare = (index) => {
    const kept = Math.max(group.files.slice(0, videos.length).indexOf(plan.keeper(group)), 0);
    showComparison(videos, [kept, index === kept ? Number(kept === 0) : index]);
  };
  const rows = group.files.map((file, index) =>
    memberRow(
      group,
      file,
      plan,
      canCompare(videos) && index < videos.length && (() => compare(index)),
      fits.isSet && fits([memberPath(file)]),
    ),
  );
  const away = group.files.filter((file) => !file.in_reach).length;
  const remedy =
    "Connect the disk or name the folder with --sources. If a file is gone for good, cdva prune forgets it.";
  return html(
    "div",
    { class: "body" },
    html(
      "div",
      { class: "controls" },
      html("p", { class: "verdict" }, `The best copy is ${printable(group.reason)}.`),
      canCompare(videos) && button("Compare zoomed", () => compare(1)),
    ),
    away > 0 &&
      notice(`${counted(away, "file is", "files are")} out of reach, and cannot be checked or moved. ${remedy}`),
    videos.some((video) => video.unreadable) &&
      notice("A file of this group no longer decodes, so a tiny grey picture stands in."),
    table("members", ["Keep", "Move", "Video", "Size", "Length", "Picture", "Rate", "Sound", "State"], rows),
  );
}

function groupCard(group, plan, { open, illustrate }, fits) {
  const freed = html("span", { class: "finding" });
  const title = html("span", { class: "title" });
  const summary = [
    badge(counted(group.files.length, "file"), "info"),
    title,
    !group.verified && badge("unverified", "warning"),
    freed,
  ];
  const node = card("group", summary, () => illustrated(group, illustrate, () => groupBody(group, plan, fits)), open);
  // A group that the filter found by a lesser copy says so, open or not.
  const found = fits.isSet && group.files.find((file) => fits([memberPath(file)]));
  plan.follow(node, () => {
    const [keeper, moved] = [plan.keeper(group), plan.moved(group)];
    fill(
      title,
      fileName(memberPath(keeper)),
      found && found !== keeper && [html("span", { class: "quiet" }, " with "), fileName(memberPath(found))],
    );
    freed.textContent = moved.length ? `frees ${totalSize(moved)}` : "";
  });
  return node;
}

function versionChoice(match, plan) {
  const choices = SIDES.map((side, index) => {
    const [video, kept] = [side, SIDES[1 - index]].map((which) => match[`${which}_video`]);
    const change = () => plan.tickVersion(video, kept, match.evidence?.[side].size ?? 0, box.checked);
    const box = html("input", { type: "checkbox", change });
    const copies = plan.groupOf.has(video) ? " with its copies" : "";
    plan.follow(box, () => {
      box.checked = plan.choices.versions.get(video)?.kept === kept;
      box.disabled = !(match.query_in_reach && match.reference_in_reach && plan.canMoveVersion(video, kept));
    });
    return html("label", {}, box, `Move the ${PAIR_NAMES[side]}${copies}`);
  });
  return html("div", { class: "controls decision" }, html("span", {}, "Both stay, unless you tick one."), choices);
}

function commonCard(common, options) {
  const [first] = common.matches;
  const summary = [
    badge(counted(common.matches.length + 1, "video"), "info"),
    html("span", { class: "title" }, `${timeSpan(common.start, common.end)} of `, fileName(pathOf(first, "reference"))),
    html("span", { class: "finding" }, `${number(common.end - common.start, 1)} s`),
  ];
  const holder = (match, index) => matchCard(match, { ...options, only: "query", open: index === 0 });
  return card(
    "common",
    summary,
    () => html("div", { class: "findings" }, pagedList(common.matches, holder)),
    options.open,
  );
}

function duplicatesTotals({ groups, versions, common, overlaps, bytes_freed }) {
  return dotted(
    groups.length && `${counted(groups.length, "group")} of duplicates`,
    bytes_freed && `${byteSize(bytes_freed)} in lesser copies`,
    versions.length && `${counted(versions.length, "pair")} of versions`,
    common.length && `${counted(common.length, "stretch", "stretches")} that many videos share`,
    overlaps.length && counted(overlaps.length, "excerpt or overlap", "excerpts or overlaps"),
  );
}

// `options` may hold `illustrate`, which fetches an item's pictures, and `extend`, which adds to a match.
function duplicatesView(found, options = {}) {
  const plan = new Plan(found);
  const pairs = { ...options, names: PAIR_NAMES };
  const extend = (body, match) => {
    options.extend?.(body, match);
    body.append(versionChoice(match, plan));
  };
  const sections = [
    {
      title: "Duplicates",
      hint: "The files of a group differ in their encoding alone.",
      items: found.groups,
      paths: (group) => group.files.map(memberPath),
      labels: (group) => ["duplicate", ...group.files.map((file) => MEMBER_STATES[file.state][0])],
      build: (group, open, fits) => groupCard(group, plan, { ...options, open }, fits),
    },
    {
      title: "Versions",
      hint: "The same footage with some other difference. Look at that before you move either.",
      items: found.versions,
      paths: matchPaths,
      labels: matchLabels,
      build: (match, open) => matchCard(match, { ...pairs, open, extend }),
    },
    {
      title: "Common footage",
      hint: "Footage that many videos share, such as an intro.",
      items: found.common,
      paths: (common) => common.matches.flatMap(matchPaths),
      labels: () => ["common"],
      build: (common, open) => commonCard(common, { ...pairs, open }),
    },
    {
      title: "Excerpts and overlaps",
      items: found.overlaps,
      paths: matchPaths,
      labels: matchLabels,
      build: (match, open) => matchCard(match, { ...pairs, open }),
    },
    {
      title: "Links",
      hint: "Names of one and the same file, which are not duplicates.",
      items: found.links,
      paths: (paths) => paths,
      labels: () => ["link"],
      build: (paths) => html("div", { class: "card links" }, paths.map(fileName)),
    },
  ];
  const isEmpty = sections.every((section) => !section.items.length);
  return html(
    "div",
    {},
    faultsCard(found.faults),
    isEmpty
      ? emptyState(
          found.faults.length ? "No duplicates among the videos that could be read." : "No duplicates were found.",
        )
      : filteredSections(sections),
    found.groups.length + found.versions.length > 0 && planBar(plan),
  );
}
