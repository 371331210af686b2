// Adding files to the library.

const DESCRIPTOR_SUFFIX = ".cdva";
const LARGE_BYTES = 2 ** 23;

const additions = { inTurn: limiter(TRANSFERS_AT_ONCE), all: [], list: html("div", { class: "transfers" }) };

class Addition extends Transfer {
  constructor(file, name) {
    const stored = name.endsWith(DESCRIPTOR_SUFFIX) ? name : name + DESCRIPTOR_SUFFIX;
    const work = async (signal, progress) => {
      // A name that is taken is found out before a large file is sent.
      const isTaken = () =>
        ask("GET", "video", { query: { name: stored }, signal }).then(
          () => true,
          () => false,
        );
      if (file.size > LARGE_BYTES && !this.replace && (await isTaken())) throw new ApiError("", 409);
      return upload("PUT", "descriptors", file, { name: stored, replace: this.replace }, signal, progress);
    };
    super(name, additions.inTurn, "reading", work, (answer) => this.finish(answer));
    this.replace = false;
  }

  finish({ replaced, warnings }) {
    this.show("done", badge(replaced ? "replaced" : "added", warnings.length ? "warning" : "good"));
    this.node.append(...warnings.map((warning) => notice(warning)));
    libraryChanged();
  }

  fail(error) {
    if (error.status !== 409) return super.fail(error);
    const replace = () => Object.assign(this, { replace: true }).start();
    this.show("failed", badge("name taken", "warning"), button("Replace", replace));
  }
}

function addFiles(files) {
  if (!additions.all.length) setUpAdditions();
  for (const [file, name] of files) {
    const addition = new Addition(file, name);
    additions.all.push(addition);
    additions.list.append(addition.node);
    addition.start();
    addition.addEventListener("change", additions.tell);
  }
  additions.tell();
}

function setUpAdditions() {
  const total = html("strong", { class: "title", role: "status" });
  const isBusy = () => additions.all.some((addition) => addition.isActive);
  const action = button("", () => {
    if (isBusy()) return additions.all.forEach((addition) => addition.cancel());
    additions.all.length = 0;
    for (const node of [additions.list, element("adding")]) fill(node);
  });
  additions.tell = () => {
    const count = (...states) => additions.all.filter(({ state }) => states.includes(state)).length;
    const left = count("failed", "cancelled");
    total.textContent = dotted(
      `${number(count("done"))} of ${number(additions.all.length)} added`,
      left && `${number(left)} not added`,
    );
    action.textContent = isBusy() ? "Cancel all" : "Close";
  };
  fill(
    element("adding"),
    html("div", { class: "card" }, html("div", { class: "heading total" }, total, action), additions.list),
  );
}
