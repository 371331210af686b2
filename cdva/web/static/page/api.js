// Talking to the server. Addresses are relative, so that a proxy may serve the page under any path.

const PROGRESS_MILLISECONDS = 600;

// The token lasts as long as the tab. A cookie would also go to every other port of the host.
const session = { token: sessionStorage.getItem("token"), signingIn: null, health: null };

class ApiError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

// A byte of a name that is not UTF-8 comes as a lone surrogate, and must go back as that byte.
function encodeName(name) {
  const encode = (letter) =>
    /\p{Cs}/u.test(letter) ? `%${letter.charCodeAt(0).toString(16).slice(2)}` : encodeURIComponent(letter);
  return [...name].map(encode).join("");
}

// Unlike fetch, XMLHttpRequest tells how much of a body has gone.
function send(method, route, { query = {}, body, signal, sent }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const pairs = Object.entries(query).map(([name, value]) => `${name}=${encodeName(String(value))}`);
    request.open(method, `api/${route}?${pairs.join("&")}`);
    request.responseType = "json";
    if (session.token) request.setRequestHeader("Authorization", `Bearer ${session.token}`);
    if (sent) request.upload.onprogress = ({ loaded, total }) => sent(loaded / total);
    request.onload = ({ target: { status, response } }) =>
      status < 300
        ? resolve(response)
        : reject(new ApiError(response?.error ?? `The server failed (${status}).`, status));
    request.onerror = () =>
      reject(new ApiError(`The server did not answer${body ? ", or the file could not be read" : ""}.`));
    request.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

// A request that lacks the token waits for it, so nothing that was asked for is lost.
async function ask(method, route, options = {}) {
  for (;;) {
    await session.signingIn;
    const { token } = session;
    try {
      return await send(method, route, options);
    } catch (error) {
      if (error.status !== 401) throw error;
      if (token === session.token) session.signingIn ??= signIn();
    }
  }
}

async function signIn() {
  const form = element("sign-in");
  form.hidden = false;
  element("token").focus();
  do {
    await new Promise((resolve) => (form.onsubmit = (event) => resolve(event.preventDefault())));
    session.token = element("token")
      .value.trim()
      .replace(/[^!-~]/g, "?");
    element("refusal").hidden = await send("GET", "health", {}).then(
      () => true,
      (error) => error.status !== 401,
    );
  } while (!element("refusal").hidden);
  sessionStorage.setItem("token", session.token);
  form.hidden = true;
  session.signingIn = null;
}

function mebibytes(bytes) {
  return `${number(bytes / 2 ** 20, 1)} MiB`;
}

// Sends a file, and calls `progress` with the stage ("sending" or "working") and the share of it that is done.
async function upload(method, route, file, query, signal, progress) {
  // This also gets the token first, where a refusal would cost the whole upload.
  const { upload_bytes: limit } = (await ask("GET", "health", { signal })).limits;
  if (file.size > limit) {
    throw new ApiError(
      `It is over the limit of ${mebibytes(limit)}. Make its descriptor with cdva-encode, and send that.`,
      413,
    );
  }
  const job = Math.random().toString(36).slice(2);
  let isSent = false;
  const sent = (share) => {
    isSent = share === 1;
    progress(isSent ? "working" : "sending", isSent ? 0 : share);
  };
  const look = () =>
    send("GET", "progress", { query: { job } }).then(
      ({ done }) => isSent && progress("working", done),
      () => {},
    );
  const timer = setInterval(() => isSent && look(), PROGRESS_MILLISECONDS);
  try {
    return await ask(method, route, { query: { ...query, job }, body: file, signal, sent });
  } finally {
    clearInterval(timer);
    isSent = false;
  }
}

// Asked for at each try, as a signed address ends with the server that signed it.
async function sourceAddress(name) {
  return `.${(await ask("GET", "video", { query: { name } })).address}`;
}
