"use strict";
// The server's page: a file goes up, and its matches come back.

const element = (id) => document.getElementById(id);
// The token is kept in memory alone. A cookie would also go to every other port of the host.
const session = { token: null, uploadBytes: Infinity, file: null, address: null, search: null };

async function ask(address, options = {}) {
  const headers = session.token ? { Authorization: `Bearer ${session.token}` } : {};
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error("The server did not answer, or the file could not be read.");
  });
  const needsToken = response.status === 401;
  element("sign-in").hidden = !needsToken;
  element("chooser").hidden = needsToken;
  if (needsToken) throw new Error(session.token ? "That is not the server's token." : "");
  const answer = await response.json().catch(() => ({ error: `The server failed (${response.status}).` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function say(kind, ...parts) {
  element("status").className = kind;
  element("status").replaceChildren(...parts.filter(Boolean));
}

function uploadLimit() {
  return `${(session.uploadBytes / 2 ** 20).toLocaleString("en")} MiB`;
}

async function showLibrary() {
  try {
    const health = await ask("/api/health");
    session.uploadBytes = health.limits.upload_bytes;
    element("library").textContent = `${counted(health.descriptors, "descriptor")} in the library`;
    element("limit").textContent = `Up to ${uploadLimit()}. The server does not keep it.`;
    say("");
  } catch (error) {
    say("notice", printable(error.message));
  }
}

function showMatches(file, matches) {
  const found = matches.filter((match) => match.match).length;
  say("", html("strong", {}, found ? counted(found, "match", "matches") : "No match"), " for ", fileName(file.name));
  const extend = (body, match) => {
    const query = match.evidence?.query.pictures_from === "source" && session.address;
    addPlayer(body, match, { query, reference: match.evidence?.reference.address });
  };
  const build = (match, index) => matchCard(match, { only: "reference", open: index === 0, extend });
  element("results").replaceChildren(pagedList(matches, build));
}

async function search(file) {
  if (!file) return;
  session.search?.abort();
  URL.revokeObjectURL(session.address);
  Object.assign(session, { file, address: URL.createObjectURL(file), search: new AbortController() });
  const { signal } = session.search;
  element("results").replaceChildren();
  if (file.size > session.uploadBytes) {
    say("notice", fileName(file.name), ` is over the limit of ${uploadLimit()}. Send its descriptor instead.`);
    return;
  }
  say("quiet", "Looking for ", fileName(file.name), "…");
  const options = new URLSearchParams({ name: file.name, all: element("nearest").checked, evidence: true });
  try {
    showMatches(file, (await ask(`/api/match?${options}`, { method: "POST", body: file, signal })).matches);
  } catch (error) {
    if (!signal.aborted) say("notice", printable(error.message));
  }
}

element("file").addEventListener("change", ({ target }) => {
  search(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
});
element("nearest").addEventListener("change", () => search(session.file));
element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = element("token").value.trim().replace(/[^!-~]/g, "?");
  showLibrary();
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") search(event.dataTransfer.files[0]);
  });
}
showLibrary();
