// Lists of results under headings, with one filter for all of them.

// As people compare names: without case or accents, however those are encoded.
function folded(text) {
  return printable(text).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

// The folder that all these paths lie in, whose name tells none of them apart.
function commonFolder(paths) {
  let folder = paths[0] ?? "";
  for (const path of paths) {
    while (folder && !(folder.endsWith("/") && path.startsWith(folder))) folder = folder.slice(0, -1);
  }
  return folder;
}

// Each typed word must be part of a path, or be a whole label such as "version": "cat" is not "duplicate".
// Only a word with a slash is looked for in the `folder` that all share.
function filterFor(text, folder) {
  const words = folded(text).split(/\s+/).filter(Boolean);
  const isIn = (word, path) => folded(word.includes("/") ? path : path.replace(folder, "")).includes(word);
  const fits = (paths, labels = []) =>
    words.every(
      (word) => paths.some((path) => isIn(word, path)) || labels.some((label) => label.split(" ").includes(word)),
    );
  return Object.assign(fits, { isSet: words.length > 0 });
}

function matchPaths(match) {
  return SIDES.map((side) => pathOf(match, side));
}

function matchLabels(match) {
  return [match.relation, ...match.differences.map(({ kind }) => kind)];
}

// A section has a `title`, a `hint`, `items`, and for each item its `paths`, its `labels` and a way to `build` it.
function filteredSections(sections) {
  sections = sections.filter((section) => section.items.length);
  const total = sections.reduce((sum, section) => sum + section.items.length, 0);
  const paths = sections.flatMap((section) => section.items.flatMap(section.paths));
  const folder = commonFolder(paths.filter((path) => path.startsWith("/")));
  const input = html("input", { type: "search", placeholder: "Filter by name or kind", "aria-label": "Filter" });
  const count = html("span", { class: "quiet count", role: "status" });
  const jumps = html("div", { class: "choices" });
  const lists = html("div", { class: "sections" });
  const show = () => {
    const fits = filterFor(input.value, folder);
    const shown = sections
      .map((section) => ({
        ...section,
        items: section.items.filter((item) => fits(section.paths(item), section.labels(item))),
      }))
      .filter((section) => section.items.length);
    const nodes = shown.map(({ title, hint, items, build }) =>
      html(
        "section",
        {},
        total > 1 && html("h2", {}, title, html("span", { class: "quiet" }, ` ${number(items.length)}`)),
        hint && html("p", { class: "quiet hint" }, hint),
        pagedList(items, (item, index) => build(item, index === 0, fits)),
      ),
    );
    const jump = ({ title, items }, index) =>
      button(`${title} ${number(items.length)}`, () => nodes[index].scrollIntoView());
    fill(jumps, shown.length > 1 && shown.map(jump));
    fill(count, fits.isSet && `${number(shown.reduce((sum, { items }) => sum + items.length, 0))} of ${number(total)}`);
    fill(lists, nodes.length || !total ? nodes : emptyState("Nothing fits the filter."));
  };
  input.value = remembered.filter ?? "";
  input.addEventListener("input", () => {
    remember({ filter: input.value });
    show();
  });
  show();
  return html("div", {}, total > 0 && html("div", { class: "toolbar" }, input, count, jumps), lists);
}

// What is wrong with the library itself, which puts every "no match" in doubt.
function faultsCard(faults) {
  const summary = [
    badge("incomplete", "bad"),
    html(
      "span",
      { class: "title" },
      `${counted(faults.length, "file")} of the library could not be read in full. Copies of them may be missed.`,
    ),
  ];
  const lines = () =>
    html(
      "div",
      { class: "findings" },
      pagedList(faults, (fault) => html("p", { class: "name" }, printable(fault))),
    );
  return faults.length > 0 && card("faults", summary, lines, faults.length <= 3);
}
