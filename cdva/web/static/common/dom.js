// Building blocks. Users' text only ever becomes text nodes.

const LIST_PAGE = 50;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    // The content security policy forbids style attributes, but not this.
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

// Replaces a node's children with these, less any that are false or empty.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function element(id) {
  return document.getElementById(id);
}

function button(label, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, label);
}

// `tone` is good, warning, bad, info or nothing.
function badge(text, tone = "") {
  return html("span", { class: `badge ${tone}` }, text);
}

function notice(text, tone = "warning", ...actions) {
  return html("p", { class: `notice ${tone}` }, html("span", {}, printable(text)), actions);
}

function emptyState(title, ...lines) {
  return html(
    "div",
    { class: "empty" },
    html("strong", {}, title),
    lines.map((line) => line && html("p", {}, line)),
  );
}

// A path, with its folder set back so that the file's own name stands out.
function fileName(path) {
  const text = printable(path);
  const cut = text.lastIndexOf("/") + 1;
  const folder = cut > 0 && html("span", { class: "quiet" }, text.slice(0, cut), html("wbr"));
  return html("bdi", { class: "name" }, folder, text.slice(cut));
}

function table(kind, titles, rows) {
  const head = html(
    "tr",
    {},
    titles.map((title) => html("th", { scope: "col" }, title)),
  );
  return html("div", { class: `table ${kind}` }, html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

// The body is built when first opened, which keeps a long list light.
function card(kind, summary, buildBody, open) {
  const details = html("details", { class: `card ${kind}`, open: Boolean(open) }, html("summary", {}, summary));
  const build = () => details.open && details.children.length === 1 && details.append(buildBody());
  details.addEventListener("toggle", build);
  build();
  return details;
}

function pagedList(items, build) {
  const more = button("", () => showMore(), { class: "more" });
  const list = html("div", { class: "list" }, more);
  let shown = 0;
  const showMore = () => {
    const page = items.slice(shown, shown + LIST_PAGE * (shown ? 4 : 1));
    more.before(...page.map((item) => build(item, shown++)));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown === items.length) more.remove();
  };
  showMore();
  return list;
}

function showDialog(kind, title, ...content) {
  const close = button("×", () => dialog.close(), { class: "plain icon", "aria-label": "Close" });
  const dialog = html(
    "dialog",
    { class: kind, close: () => dialog.remove(), mousedown: ({ target }) => target === dialog && dialog.close() },
    html("div", { class: "sheet" }, html("header", {}, html("h2", {}, title), close), content),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// What the reader has typed or chosen lives in the history entry, and so outlasts Back and a reload.
const remembered = history.state ?? {};

function remember(changes = {}) {
  history.replaceState(Object.assign(remembered, changes), "");
}
