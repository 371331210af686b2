// What the reader decides to keep and to move, and the file that hands that to `cdva dedup --plan`.

const PLAN_FILE = "plan.json";

// Choices go by the videos' paths, so that they still hold after the duplicates are looked for again.
class Plan extends EventTarget {
  constructor({ groups, versions }) {
    super();
    this.groups = groups;
    this.groupOf = new Map(groups.flatMap((group) => group.files.map((file) => [file.video, group])));
    // `ticks` holds the files ticked or unticked by hand, and `versions` what is kept in each one's place.
    this.choices = remembered.plan ?? { keepers: new Set(), ticks: new Map(), versions: new Map() };
    // A choice between two videos that are no longer listed could be neither seen nor taken back.
    for (const [video, { kept }] of this.choices.versions) {
      const isListed = versions.some((match) => [video, kept].every((path) => matchPaths(match).includes(path)));
      if (!isListed) this.choices.versions.delete(video);
    }
  }

  change(edit) {
    edit(this.choices);
    remember({ plan: this.choices });
    this.dispatchEvent(new Event("change"));
  }

  // Calls `update` now and on each change, for as long as `node` is on the page.
  follow(node, update) {
    const listener = () => (node.isConnected ? update() : this.removeEventListener("change", listener));
    this.addEventListener("change", listener);
    update();
  }

  keeper(group) {
    return group.files.find((file) => file.in_reach && this.choices.keepers.has(file.video)) ?? group.files[0];
  }

  keep(group, keeper) {
    this.change(({ keepers, ticks }) => {
      for (const { video } of group.files) (keepers.delete(video), ticks.delete(video));
      keepers.add(keeper.video);
    });
  }

  canMove(group, file) {
    return file.in_reach && file !== this.keeper(group) && this.keeper(group).in_reach;
  }

  // Only a file that was confirmed against the keeper's line of copies is ticked unasked.
  moves(group, file) {
    const isConfirmed = (member) => member.state === "verified" || member.state === "best";
    const unasked = isConfirmed(file) && isConfirmed(this.keeper(group));
    return this.canMove(group, file) && (this.choices.ticks.get(file.video) ?? unasked);
  }

  moved(group) {
    return group.files.filter((file) => this.moves(group, file));
  }

  tick(file, moves) {
    this.change(({ ticks }) => ticks.set(file.video, moves));
  }

  // A version may go unless it stands in for another, or what would stand in for it goes itself.
  canMoveVersion(video, kept) {
    const { versions } = this.choices;
    if (versions.has(video)) return versions.get(video).kept === kept;
    return !versions.has(kept) && ![...versions.values()].some((choice) => choice.kept === video);
  }

  tickVersion(video, kept, size, moves) {
    this.change(({ versions }) => (moves ? versions.set(video, { kept, size }) : versions.delete(video)));
  }

  // A version stands for its whole group: the group's keeper stays or goes in its place, with its copies.
  decisions() {
    const decisions = new Map();
    const add = (keep, kind, files) => {
      if (!decisions.has(keep)) decisions.set(keep, { keep, copies: [], versions: [] });
      decisions.get(keep)[kind].push(...files);
    };
    const gone = new Set();
    for (const [video, { kept, size }] of this.choices.versions) {
      const [group, rival] = [this.groupOf.get(video), this.groupOf.get(kept)];
      gone.add(group);
      add(
        rival ? this.keeper(rival).video : kept,
        "versions",
        group ? [this.keeper(group), ...this.moved(group)] : [{ video, size }],
      );
    }
    for (const group of this.groups.filter((group) => !gone.has(group))) {
      const keeper = this.keeper(group);
      for (const file of this.moved(group)) {
        const onReadersWord = file.state === "unverified" || keeper.state === "unverified";
        add(keeper.video, onReadersWord ? "versions" : "copies", [file]);
      }
    }
    return [...decisions.values()];
  }

  save() {
    const paths = (files) => files.map((file) => file.video);
    const decisions = this.decisions().map(({ keep, copies, versions }) => ({
      keep,
      copies: paths(copies),
      versions: paths(versions),
    }));
    const file = new Blob([JSON.stringify({ cdva_plan: 1, decisions }, null, 1)], { type: "application/json" });
    html("a", { href: URL.createObjectURL(file), download: PLAN_FILE }).click();
  }
}

function totalSize(files) {
  return byteSize(files.reduce((sum, file) => sum + file.size, 0));
}

function planBar(plan) {
  const total = html("strong", { role: "status" });
  const command = html("code", {}, `cdva dedup DB --quarantine FOLDER --plan ${PLAN_FILE}`);
  const next = html("p", { class: "quiet" }, "Nothing moves until you run ", command);
  const save = button("Save plan", () => plan.save(), { class: "primary" });
  save.addEventListener("click", () => bar.classList.add("saved"));
  const bar = html("div", { class: "plan" }, html("div", {}, total, next), save);
  plan.follow(bar, () => {
    const files = plan.decisions().flatMap(({ copies, versions }) => [...copies, ...versions]);
    total.textContent = files.length
      ? `${counted(files.length, "file")} to move, freeing ${totalSize(files)}`
      : "No file is ticked to move";
    save.disabled = !files.length;
  });
  return bar;
}
