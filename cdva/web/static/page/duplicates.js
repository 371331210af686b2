// The duplicates view: the server looks for them in the background, and the report's components show them.

const dedup = { run: null, timer: null, status: html("div", {}), results: html("div", {}) };

function dedupResults({ run, found }) {
  const illustrate = async ({ item }) => (await ask("GET", "duplicates/evidence", { query: { run, item } })).evidence;
  const extend = (body, match) =>
    addPlayer(
      body,
      match,
      Object.fromEntries(SIDES.map((side) => [side, () => sourceAddress(match[side])])),
      PAIR_NAMES,
    );
  return duplicatesView(found, { illustrate, extend });
}

function dedupStatus({ state, done, error, found, outdated }) {
  const start = (label, kind) => button(label, () => showDuplicates("POST"), { class: kind });
  if (state === "running") {
    const bar = html("progress", { max: 1, value: done > 0 && done < 1 && done, "aria-label": "Progress" });
    const cancel = button("Cancel", () => showDuplicates("DELETE"));
    return html(
      "div",
      { class: "card heading" },
      html("strong", { class: "title" }, "Comparing the library's videos…"),
      bar,
      cancel,
    );
  }
  if (state === "failed") return notice(error, "bad", start("Retry"));
  if (state === "idle") {
    return emptyState(
      "Find the copies in this library",
      "Each video is compared with the others, and each copy is confirmed against the videos themselves. The server moves and deletes nothing.",
      start("Find duplicates", "primary"),
    );
  }
  if (outdated) return notice("The library has changed since these were found.", "warning", start("Look again"));
  return html(
    "div",
    { class: "controls" },
    html("p", { class: "quiet" }, duplicatesTotals(found)),
    start("Look again"),
  );
}

// POST starts a run and DELETE cancels it. Each answers with the state, as GET does.
async function showDuplicates(method = "GET") {
  clearTimeout(dedup.timer);
  if (!dedup.status.isConnected) fill(element("duplicates-view"), dedup.status, dedup.results);
  try {
    const answer = await ask(method, "duplicates");
    const bar = answer.state === "running" && dedup.status.querySelector("progress");
    // A button that is replaced under the pointer loses its click.
    if (!bar) fill(dedup.status, dedupStatus(answer));
    else if (answer.done > 0) bar.value = answer.done;
    const run = answer.found && answer.run;
    if (run !== dedup.run) fill(dedup.results, answer.found && dedupResults(answer));
    dedup.run = run;
    if (answer.state === "running") dedup.timer = setTimeout(showDuplicates, PROGRESS_MILLISECONDS);
  } catch (error) {
    fill(
      dedup.status,
      notice(
        error.message,
        "bad",
        button("Retry", () => showDuplicates()),
      ),
    );
  }
}
