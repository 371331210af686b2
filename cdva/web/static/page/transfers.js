// Files on their way to the server: a few at a time, each with its progress, and a way to cancel or retry.

const TRANSFERS_AT_ONCE = 2;

// Runs at most so many tasks at once, in the order in which they come.
function limiter(places) {
  const waiting = [];
  return async (task) => {
    if (places) places--;
    else await new Promise((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      if (waiting.length) waiting.shift()();
      else places++;
    }
  };
}

// `work(signal, progress)` sends the file, and `done` takes the answer. `verb` says what the server does with it.
class Transfer extends EventTarget {
  constructor(name, inTurn, verb, work, done) {
    super();
    Object.assign(this, { name, inTurn, verb, work, done, node: html("div", { class: "transfer" }) });
  }

  // The style sheet puts those under way first, and those that are done last.
  get state() {
    return this.node.dataset.state;
  }

  set state(state) {
    this.node.dataset.state = state;
  }

  get isActive() {
    return this.state === "waiting" || this.state === "running";
  }

  show(state, label, ...parts) {
    this.state = state;
    fill(
      this.node,
      html("div", { class: "heading" }, label, html("span", { class: "title" }, fileName(this.name)), parts),
    );
    this.dispatchEvent(new Event("change"));
  }

  async start() {
    const { signal } = (this.stopper = new AbortController());
    const [label, bar] = [badge("waiting"), html("progress", { max: 1, value: 0, "aria-label": "Progress" })];
    this.show(
      "waiting",
      label,
      bar,
      button("Cancel", () => this.cancel()),
    );
    const progress = (stage, share) => {
      this.state = "running";
      label.textContent = stage === "sending" ? "sending" : this.verb;
      if (share > 0 && share < 1) bar.value = share;
      else bar.removeAttribute("value");
    };
    try {
      this.done(await this.inTurn(() => this.work(signal, progress)));
    } catch (error) {
      if (!signal.aborted) this.fail(error);
    }
  }

  cancel() {
    if (!this.isActive) return;
    this.stopper.abort();
    this.show(
      "cancelled",
      badge("cancelled"),
      button("Retry", () => this.start()),
    );
  }

  fail(error) {
    // Sending the same bytes again helps only where the fault was not theirs.
    const mayPass = [0, 408].includes(error.status) || error.status >= 500;
    this.show("failed", badge("failed", "bad"), mayPass && button("Retry", () => this.start()));
    this.node.append(notice(error.message, "bad"));
  }
}

// Returns the dropped files with their names. Those in a folder are named by their path, and hidden ones left out.
async function droppedFiles(dataTransfer) {
  const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return chosenFiles(dataTransfer);
  const found = [];
  for (const entry of entries) {
    if (!entry || entry.name.startsWith(".")) continue;
    if (entry.isFile) found.push([await new Promise((...settle) => entry.file(...settle)), entry.fullPath.slice(1)]);
    else {
      const reader = entry.createReader();
      for (let more; (more = await new Promise((...settle) => reader.readEntries(...settle))).length;)
        entries.push(...more);
    }
  }
  return found;
}

function chosenFiles({ files }) {
  return [...files].map((file) => [file, file.name]);
}

function onChoice(input, take) {
  input.addEventListener("change", () => {
    take(chosenFiles(input));
    input.value = ""; // So that the same file can be chosen again.
  });
}
