// The search view: files go up, and each one's matches come back.

// The nearest videos come with every answer, so that asking to see them sends nothing again.
const NEAR_VIDEOS = 5;

const searches = { inTurn: limiter(TRANSFERS_AT_ONCE), all: [] };

function searchFor(files) {
  const nodes = files.map(([file, name], index) => {
    const address = URL.createObjectURL(file);
    const work = (signal, progress) =>
      upload("POST", "match", file, { name, near: NEAR_VIDEOS, evidence: true }, signal, progress);
    const search = new Transfer(name, searches.inTurn, "searching", work, (answer) => {
      Object.assign(search, { answer, state: "done" });
      showAnswer(search, index === 0);
    });
    searches.all.push(Object.assign(search, { address }));
    search.node.classList.add("card");
    search.start();
    return search.node;
  });
  element("results").prepend(...nodes);
  element("clear").hidden = !searches.all.length;
}

function showAnswer({ name, node, answer, address }, open) {
  const matches = answer.matches.filter((match) => match.match || element("nearest").checked);
  const extend = (body, match) =>
    addPlayer(body, match, { query: async () => address, reference: () => sourceAddress(match.reference) });
  node.classList.remove("card");
  fill(
    node,
    queryCard({ ...answer, name, matches }, open, {
      extend,
      remedies: { query: "To see frames, drop the video itself." },
    }),
  );
}

function setUpSearch() {
  onChoice(element("file"), searchFor);
  element("nearest").addEventListener("change", () => {
    for (const search of searches.all.filter(({ answer }) => answer?.matches.some((match) => !match.match))) {
      showAnswer(search, search.node.firstChild.open ?? true);
    }
  });
  element("clear").addEventListener("click", () => {
    for (const search of searches.all.splice(0)) {
      search.cancel();
      URL.revokeObjectURL(search.address);
    }
    fill(element("results"));
    element("clear").hidden = true;
  });
}
