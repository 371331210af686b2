// Frames of videos, alone and side by side, and the view that compares two of them zoomed.

const SOURCE_REMEDY = "To see frames, connect its disk, or name the folder that holds it with --sources.";

// The shape of a video's box. An extreme one gets bars.
function shapeOf({ width, height }) {
  return width ? Math.min(Math.max(width / height, 0.4), 2.6) : 16 / 9;
}

function boxCorners([left, top, right, bottom]) {
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}

// A drawing as large as a video's frame, with a region outlined over the frame's picture, if it has one.
function outlined(video, region, label, frame) {
  const [width, height] = [video.width || 16, video.height || 9];
  const points = (region ?? []).map(([x, y]) => `${x * width},${y * height}`).join(" ");
  const [left, top, right, bottom] = frame?.box ?? [0, 0, 1, 1];
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    frame?.picture &&
      svg("image", {
        href: frame.picture,
        x: left * width,
        y: top * height,
        width: (right - left) * width,
        height: (bottom - top) * height,
        preserveAspectRatio: video.width ? "none" : "xMidYMid",
      }),
    points && video.width && svg("polygon", { class: "region", points }),
  );
}

function thumbnail(video, label = "") {
  const frame = video?.frames[0];
  return html("span", { class: "screen thumbnail" }, frame?.picture && outlined(video, null, label, frame));
}

function frameFigure(video, frame, name) {
  const caption = capital(name) + (frame && video.duration !== 0 ? ` at ${clock(frame.time)}` : "");
  const screen = frame?.picture
    ? outlined(video, frame.region, caption, frame)
    : html("p", {}, frame ? "No picture" : "Only the longest segments have pictures");
  return html(
    "figure",
    { class: "frame", "--shape": shapeOf(video) },
    html("div", { class: "screen" }, screen),
    html("figcaption", {}, caption),
  );
}

// Holds two frames at one height. A phone stacks them where they are too wide for that.
function framePair(videos) {
  const shapes = shapeOf(videos[0]) + shapeOf(videos[1]);
  return html("div", { class: shapes > 2.4 ? "frames wide" : "frames", "--shapes": shapes });
}

// Says why a video has no frames of its own, and what to do about that.
function sourceNotice(video, name, remedy = SOURCE_REMEDY) {
  if (video.pictures_from === "source") return null;
  const standIn = video.pictures_from
    ? "A tiny grey picture from its descriptor stands in."
    : "It has no picture here.";
  if (video.unreadable) return notice(`The ${name}'s file no longer decodes. ${standIn} Restore it from a backup.`);
  return notice(`The ${name}'s file is out of reach. ${standIn} ${video.pictures_from ? remedy : ""}`.trim());
}

function canCompare(videos) {
  return videos.filter((video) => video.frames.some((frame) => frame.closeup)).length > 1;
}

// `videos` have a `path` each, and frames of the same moments. Both close-ups zoom and pan together.
function showComparison(videos, chosen, moment = 0) {
  const view = { zoom: 1, x: 0.5, y: 0.5 };
  const panes = html("div", { class: "panes" });
  const move = (changes) => {
    Object.assign(view, changes);
    for (const axis of ["x", "y"]) view[axis] = Math.min(Math.max(view[axis], 0), 1);
    for (const name in view) panes.style.setProperty(`--${name}`, view[name]);
  };
  const drag = ({ buttons, movementX, movementY, currentTarget }) => {
    const hidden = currentTarget.clientWidth * (view.zoom - 1);
    if (buttons && hidden) move({ x: view.x - movementX / hidden, y: view.y - movementY / hidden });
  };
  const pane = (slot) => {
    const video = videos[chosen[slot]];
    const frame = video.frames[moment];
    const change = ({ target }) => {
      chosen[slot] = target.selectedIndex;
      panes.children[slot].replaceWith(pane(slot));
      panes.children[slot].querySelector("select").focus();
    };
    const options = videos.map((other) => html("option", { selected: other === video }, printable(other.path)));
    const closeup = frame.closeup
      ? html("img", { src: frame.closeup.picture, alt: "Close-up", draggable: "false" })
      : html("p", {}, "No close-up without the video's file");
    const whole = outlined(video, frame.closeup && boxCorners(frame.closeup.box), "The whole frame", frame);
    const name =
      videos.length > 2
        ? html("select", { change, "aria-label": slot ? "Second file" : "First file" }, options)
        : fileName(video.path);
    return html(
      "figure",
      {},
      html("div", { class: "screen closeup", pointermove: drag }, closeup),
      html(
        "figcaption",
        {},
        html("span", { class: "screen thumbnail" }, whole),
        html("div", {}, name, html("p", {}, videoFacts(video))),
      ),
    );
  };
  const frames = videos[chosen[0]].frames;
  const steps = frames.map((frame, index) => button(clock(frame.time), () => show(index)));
  const show = (index) => {
    moment = index;
    steps.forEach((step, other) => step.setAttribute("aria-pressed", other === index));
    fill(panes, pane(0), pane(1));
  };
  const input = ({ target }) => move({ zoom: Number(target.value) });
  const zoom = html(
    "label",
    { class: "zoom" },
    "Zoom",
    html("input", { type: "range", min: 1, max: 4, step: 0.25, value: 1, input }),
  );
  move({});
  show(moment);
  showDialog(
    "comparison",
    "The same spot in both files",
    panes,
    html("div", { class: "controls" }, steps.length > 1 && html("div", { class: "choices" }, steps), zoom),
  );
}
