// The server's page: its views, and what it knows of the server.

const VIEWS = { search: () => {}, library: showLibrary, duplicates: showDuplicates };

function currentView() {
  const name = location.hash.slice(1);
  return session.health?.browsable && Object.hasOwn(VIEWS, name) ? name : "search";
}

function showView() {
  const current = currentView();
  for (const name in VIEWS) {
    element(`${name}-view`).hidden = name !== current;
    element("tabs")
      .querySelector(`[href="#${name}"]`)
      .setAttribute("aria-current", name === current && "page");
  }
  remember();
  VIEWS[current]();
}

async function showHealth() {
  try {
    const isFirst = !session.health;
    const { descriptors, limits, browsable, read_only, warnings } = (session.health = await ask("GET", "health"));
    fill(
      element("trouble"),
      warnings.map((warning) => notice(warning)),
    );
    fill(element("size"), counted(descriptors, "video"));
    fill(element("limit"), `Up to ${mebibytes(limits.upload_bytes)} each. The server does not keep them.`);
    element("tabs").hidden = !browsable;
    element("add").hidden = read_only;
    if (isFirst && browsable && !descriptors && !location.hash && !searches.all.length) location.replace("#library");
    else if (isFirst) showView();
  } catch (error) {
    fill(element("trouble"), notice(error.message, "bad", button("Retry", showHealth)));
  }
}

async function takeDrop(dataTransfer) {
  const files = await droppedFiles(dataTransfer);
  if (!files.length) return;
  if (currentView() === "library" && !session.health.read_only) return addFiles(files);
  location.hash = "search";
  searchFor(files);
}

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") takeDrop(event.dataTransfer);
  });
}
addEventListener("hashchange", showView);
addEventListener("focus", () => session.health && showHealth());
addEventListener(
  "beforeunload",
  (event) => additions.all.some((addition) => addition.isActive) && event.preventDefault(),
);
setUpSearch();
setUpLibrary();
showHealth();
