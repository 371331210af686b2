// The library view: a page of its videos at a time, to look through, play and remove.

const VIDEOS_A_PAGE = 30;
const PICTURES_AT_ONCE = 2;
const TYPING_MILLISECONDS = 200;
const VIDEO_STATES = {
  ready: ["ready", "good", "It is searched, and can be played."],
  "partly read": ["partly read", "warning", "Some of the video did not decode, and that part is not searched."],
  "out of reach": [
    "out of reach",
    "warning",
    "It is searched, but its file is not where it was last seen. Connect its disk, or start the server with --sources.",
  ],
  "descriptor only": ["descriptor only", "", "It is searched, but the server has no video to play."],
  unreadable: ["unreadable", "bad", "Its descriptor cannot be read, so it is not searched. Add the video again."],
};

const listing = {
  page: 0,
  selected: new Set(),
  pictures: new Map(),
  loading: null,
  timer: null,
  inTurn: limiter(PICTURES_AT_ONCE),
};

function videoName(name) {
  return name.slice(0, -DESCRIPTOR_SUFFIX.length);
}

// Those of the last listing are kept, so that a change to the library does not blank the page.
function pictureOf(video, signal, earlier) {
  const key = JSON.stringify(video);
  const load = () =>
    listing.inTurn(() => ask("GET", "picture", { query: { name: video.name }, signal })).catch(() => null);
  const picture = earlier.get(key)?.then((frame) => frame ?? load()) ?? load();
  listing.pictures.set(key, picture);
  return picture;
}

function videoTile(video, picture) {
  const screen = html("span", { class: "screen" });
  const length =
    video.state !== "unreadable" &&
    html("span", { class: "length" }, video.duration ? clock(video.duration, 0) : "photo");
  picture.then((frame) => fill(screen, frame?.picture && outlined(video, null, "", frame), length));
  const change = ({ target }) => {
    listing.selected[target.checked ? "add" : "delete"](video.name);
    showSelection();
  };
  const name = videoName(video.name);
  const box = html("input", {
    type: "checkbox",
    checked: listing.selected.has(video.name),
    "aria-label": `Select ${printable(name)}`,
    change,
  });
  const [state, tone, meaning] = VIDEO_STATES[video.state];
  return html(
    "li",
    { class: "card tile" },
    button([fill(screen, length), fileName(name)], () => showVideo(video, picture), {
      class: "plain",
      title: printable(name),
    }),
    html(
      "p",
      { title: meaning },
      badge(state, tone),
      video.width > 0 && html("small", {}, `${video.width}×${video.height}`),
    ),
    !session.health.read_only && html("label", {}, box),
  );
}

function showVideo(video, picture) {
  const [state, tone, meaning] = VIDEO_STATES[video.state];
  const screen = html("div", { class: "screen", "--shape": Math.max(shapeOf(video), 4 / 3) });
  const status = html("div", {});
  picture.then((frame) => frame?.picture && screen.prepend(outlined(video, null, "A frame", frame)));
  const play = async () => {
    fill(status, html("p", { class: "busy" }, "Loading…"));
    try {
      screen.append(Object.assign(await loadVideo(await sourceAddress(video.name)), { controls: true, muted: false }));
      fill(status);
    } catch (error) {
      fill(
        status,
        notice(loadingFault(error, "video"), "warning", error.status !== undefined && button("Retry", play)),
      );
    }
  };
  if (video.in_reach && video.duration > 0) play();
  const remove = async () => (await confirmRemoval([video.name])) && dialog.close();
  const dialog = showDialog(
    "video",
    fileName(videoName(video.name)),
    screen,
    status,
    html("p", {}, badge(state, tone), " ", meaning),
    html(
      "div",
      { class: "controls" },
      html(
        "p",
        { class: "quiet" },
        video.width > 0 && videoFacts(video),
        video.video && html("small", {}, fileName(video.video)),
      ),
      !session.health.read_only && button("Remove", remove),
    ),
  );
}

// Resolves to whether they were removed.
function confirmRemoval(names) {
  const status = html("div", {});
  const remove = async ({ target }) => {
    target.disabled = true;
    try {
      for (const [index, name] of names.entries()) {
        if (!dialog.open) return;
        fill(status, html("p", { class: "busy" }, `Removing ${index + 1} of ${names.length}…`));
        await ask("DELETE", "descriptors", { query: { name } }).catch(
          (error) => error.status === 404 || Promise.reject(error),
        );
        listing.selected.delete(name);
      }
      dialog.close("removed");
    } catch (error) {
      fill(status, notice(error.message, "bad"));
      target.disabled = false;
    } finally {
      libraryChanged();
    }
  };
  const dialog = showDialog(
    "removal",
    `Remove ${counted(names.length, "video")} from the library?`,
    html(
      "ul",
      {},
      names.map((name) => html("li", {}, fileName(videoName(name)))),
    ),
    html(
      "p",
      { class: "quiet" },
      "Searches will no longer find what you remove. Only descriptors are deleted: every video file stays where it is.",
    ),
    status,
    html(
      "div",
      { class: "controls end" },
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button("Remove", remove, { class: "danger" }),
    ),
  );
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "removed")));
}

function showSelection() {
  const { size } = listing.selected;
  element("deselect").hidden = !size;
  Object.assign(element("remove"), { hidden: !size, textContent: `Remove ${number(size)}` });
}

function emptyLibrary() {
  const { read_only, keeps_uploads } = session.health;
  if (read_only) return emptyState("The library is empty.", "Videos that you put in its folder show up here.");
  const kept = keeps_uploads
    ? "The server keeps each video, so that it can be played."
    : "The server keeps only a descriptor of each. To keep and play the videos too, start it with --keep-uploads FOLDER.";
  return emptyState("The library is empty.", "Drop videos, images or descriptors here, or a folder of them.", kept);
}

function pageControls(pages) {
  const turn = (page) => {
    listing.page = Math.min(Math.max(page || 0, 0), pages - 1);
    showLibrary().then(() => scrollTo(0, 0));
  };
  const change = ({ target }) => turn(Math.round(target.valueAsNumber) - 1);
  return [
    button("Previous", () => turn(listing.page - 1), { disabled: listing.page === 0 }),
    html(
      "label",
      {},
      "Page",
      html("input", { type: "number", min: 1, max: pages, value: listing.page + 1, change }),
      `of ${number(pages)}`,
    ),
    button("Next", () => turn(listing.page + 1), { disabled: listing.page === pages - 1 }),
  ];
}

async function showLibrary() {
  listing.loading?.abort();
  const { signal } = (listing.loading = new AbortController());
  const search = element("find").value;
  remember({ find: search, page: listing.page });
  showSelection();
  try {
    const query = { search, offset: listing.page * VIDEOS_A_PAGE, limit: VIDEOS_A_PAGE };
    const { total, found, videos, faults } = await ask("GET", "videos", { query, signal });
    const pages = Math.ceil(found / VIDEOS_A_PAGE);
    if (listing.page >= pages && listing.page > 0) {
      listing.page = Math.max(pages - 1, 0);
      return await showLibrary();
    }
    fill(element("found"), search.trim() && `${number(found)} of ${number(total)}`);
    fill(element("library-notes"), faultsCard(faults));
    const earlier = listing.pictures;
    listing.pictures = new Map();
    const tiles = html(
      "ul",
      { class: "tiles" },
      videos.map((video) => videoTile(video, pictureOf(video, signal, earlier))),
    );
    fill(element("videos"), found ? tiles : total ? emptyState("No video has such a name.") : emptyLibrary());
    fill(element("pages"), pages > 1 && pageControls(pages));
  } catch (error) {
    if (signal.aborted) return;
    fill(element("pages"));
    fill(element("videos"), notice(error.message, "bad", button("Retry", showLibrary)));
  }
}

function showLibrarySoon() {
  clearTimeout(listing.timer);
  listing.timer = setTimeout(showLibrary, TYPING_MILLISECONDS);
}

function libraryChanged() {
  showHealth();
  showLibrarySoon();
}

function setUpLibrary() {
  element("find").value = remembered.find ?? "";
  listing.page = remembered.page ?? 0;
  element("find").addEventListener("input", () => {
    listing.page = 0;
    showLibrarySoon();
  });
  element("add").addEventListener("click", () => element("additions").click());
  element("deselect").addEventListener("click", () => {
    listing.selected.clear();
    showLibrary();
  });
  element("remove").addEventListener("click", () => confirmRemoval([...listing.selected]));
  onChoice(element("additions"), addFiles);
}
