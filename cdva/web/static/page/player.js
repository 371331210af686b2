// Plays a segment in both videos at once. The first that the browser can play leads; the other keeps step.

const SEEK_BEYOND_SECONDS = 0.4;
const CATCH_UP_SECONDS = 0.5;
const PLAYBACK_RATES = [0.0625, 16];
const USUAL_FRAME_RATE = 25;
const TICK_MILLISECONDS = 40;

// Rejects with an ApiError if the file could not be had, and with another error if it cannot be played.
async function loadVideo(address) {
  const video = html("video", { playsinline: true, preload: "auto" });
  await new Promise((resolve) =>
    Object.assign(video, { muted: true, onloadeddata: resolve, onerror: resolve, src: address }),
  );
  if (video.videoWidth && !video.error) return video;
  // The element gives the same error for a refusal as for a codec that it lacks.
  if (!address.startsWith("blob:")) {
    const response = await fetch(address, { headers: { Range: "bytes=0-0" } }).catch(() => null);
    if (!response) throw new ApiError("the server did not answer");
    const answer = response.ok || (await response.json().catch(() => null));
    if (!response.ok) throw new ApiError(answer?.error ?? `the server failed (${response.status})`, response.status);
  }
  throw new Error("unplayable");
}

function loadingFault(error, name) {
  if (error.status === undefined) return `This browser cannot play the ${name}.`;
  return `The ${name} could not be loaded: ${error.message.replace(/\.$/, "")}.`;
}

// One video, with positions given as a share of the segment.
class Playhead {
  constructor(video, facts, [from, to]) {
    Object.assign(this, { video, from, length: to - from, frameRate: facts.frame_rate || USUAL_FRAME_RATE });
    // A match's times count from the first frame, and a browser's from the zero of the file's own clock.
    // A little is added, as a time that was rounded down would show the frame before.
    this.zero = facts.offset + 0.25 / this.frameRate;
  }

  get share() {
    return (this.video.currentTime - this.zero - this.from) / this.length;
  }

  // The segment's very end is already the next shot's first frame.
  timeAt(share) {
    const last = Math.max(Math.abs(this.length) - 1 / this.frameRate, 0);
    const time = Math.min(Math.max(share * Math.abs(this.length), 0), last);
    return this.length < 0 ? this.from + this.length + last - time : this.from + time;
  }

  seek(share) {
    this.video.currentTime = this.zero + this.timeAt(share);
  }

  follow(leader) {
    if (this.video.seeking || leader.video.seeking || !this.length) return;
    // No browser plays backwards.
    if (this.length < 0) return this.seek(leader.share);
    const behind = (leader.share - this.share) * this.length;
    if (Math.abs(behind) > SEEK_BEYOND_SECONDS) this.seek(leader.share);
    // Small gaps are closed by pace, as a seek would stutter.
    const rate = this.length / leader.length + Math.max(-0.5, Math.min(behind / CATCH_UP_SECONDS, 0.5));
    this.video.playbackRate = Math.max(PLAYBACK_RATES[0], Math.min(rate, PLAYBACK_RATES[1]));
  }
}

class Player {
  // `addresses` has a function for each side to play, which resolves to where its video is.
  constructor(body, match, addresses, names) {
    Object.assign(this, {
      body,
      match,
      addresses,
      names,
      videos: {},
      loading: null,
      heads: [],
      playing: false,
      turn: 0,
    });
    this.button = button("", () => this.toggle(), { class: "play primary" });
    const input = () => this.scrub(this.slider.value / this.frames);
    this.slider = html("input", { type: "range", step: 1, "aria-label": "Frame of the segment", input });
    const step = (label, words, by) =>
      button(label, () => this.scrub((Number(this.slider.value) + by) / this.frames), {
        class: "icon",
        "aria-label": words,
      });
    this.inputs = [this.button, step("‹", "Previous frame", -1), this.slider, step("›", "Next frame", 1)];
    this.status = html("div", { class: "player-status", role: "status" });
  }

  // The body has just drawn that moment's still frames, in place of the videos.
  choose({ segment, pictured }) {
    this.pause();
    Object.assign(this, { segment: this.match.segments[segment], pictured, heads: [] });
    const side = Object.keys(this.addresses)[0];
    const { frame_rate, frames } = this.match.evidence[side];
    const [start, end] = spanOf(this.segment, side);
    this.frames = Math.max(Math.round((end - start) * (frame_rate || USUAL_FRAME_RATE)), 1);
    this.slider.max = this.frames - 1;
    // Playing goes on from the frame on show where that is the point: a difference, or a photo's place.
    const isThePoint =
      this.match.evidence.moments[pictured]?.difference !== undefined ||
      SIDES.some((which) => isPhoto(this.match, which));
    this.slider.value =
      isThePoint && frames[pictured] ? (this.frames * (frames[pictured].time - start)) / (end - start || 1) : 0;
  }

  async load() {
    const faults = [];
    fill(this.status, html("p", { class: "busy" }, "Loading the videos…"));
    const loadSide = async ([side, address]) => {
      try {
        this.videos[side] ??= await loadVideo(await address());
      } catch (error) {
        faults.push([side, error]);
      }
    };
    await Promise.all(Object.entries(this.addresses).map(loadSide));
    const retry = () => {
      Object.assign(this, { loading: null, heads: [] });
      this.scrub(this.slider.value / this.frames);
    };
    const notices = faults.map(([side, error]) =>
      notice(loadingFault(error, this.names[side]), "warning", error.status !== undefined && button("Retry", retry)),
    );
    fill(this.status, notices);
    for (const input of this.inputs) input.disabled = !Object.keys(this.videos).length;
  }

  async mount() {
    await (this.loading ??= this.load());
    if (this.heads.length) return;
    for (const side of SIDES.filter((side) => this.videos[side])) {
      const [video, facts, span] = [this.videos[side], this.match.evidence[side], spanOf(this.segment, side)];
      const figure = this.body.querySelectorAll(".frame")[SIDES.indexOf(side)];
      const region = facts.frames[this.pictured]?.region ?? this.segment[`${side}_region`];
      const outline = outlined(facts, region, "The outlined region");
      fill(figure.querySelector(".screen"), video, outline);
      video.onwaiting = () => figure.classList.add("waiting");
      video.onplaying = video.onpause = () => figure.classList.remove("waiting");
      video.onerror = () => this.lose(side);
      const runsBackwards = this.segment.reversed && this.heads.length > 0;
      this.heads.push(
        Object.assign(new Playhead(video, facts, runsBackwards ? span.reverse() : span), { figure, side }),
      );
    }
  }

  // A video that fails midway is loaded again, which gets a new address or finds the cause.
  lose(side) {
    this.pause();
    delete this.videos[side];
    Object.assign(this, { loading: null, heads: [] });
    const retry = button("Retry", () => this.scrub(this.slider.value / this.frames));
    fill(this.status, notice(`The ${this.names[side]} stopped loading.`, "warning", retry));
  }

  async toggle() {
    const frame = Number(this.slider.value);
    if (this.playing) return this.scrub(frame / this.frames);
    const isCurrent = await this.scrub(frame < this.frames - 1 ? frame / this.frames : 0);
    if (!isCurrent || !this.heads[0]?.length) return;
    this.playing = true;
    this.button.textContent = "Pause";
    // A pause that comes before playing has begun rejects the promise, and is no fault.
    for (const { video, length } of this.heads) if (length > 0) video.play().catch(() => {});
    this.timer = setInterval(() => this.tick(), TICK_MILLISECONDS);
  }

  tick() {
    const [leader, follower] = this.heads;
    if (leader.share >= 1 || leader.video.ended) this.scrub(1);
    else if (!this.body.checkVisibility()) this.pause();
    else {
      follower?.follow(leader);
      this.show(leader.share);
    }
  }

  // Resolves to false if something else was asked for while the videos loaded.
  async scrub(share) {
    this.pause();
    const turn = this.turn;
    await this.mount();
    if (turn !== this.turn) return false;
    for (const head of this.heads) head.seek(share);
    this.show(share);
    return true;
  }

  show(share) {
    this.slider.value = Math.round(share * this.frames);
    for (const head of this.heads) {
      head.figure.querySelector("figcaption").textContent =
        `${capital(this.names[head.side])} at ${clock(head.timeAt(share), 2)}`;
    }
  }

  pause() {
    this.turn++;
    clearInterval(this.timer);
    for (const { video } of this.heads) video.pause();
    this.playing = false;
    this.button.textContent = "Play";
  }
}

function addPlayer(body, match, addresses, names = SIDE_NAMES) {
  const lasts = (side) => match.segments.some((segment) => segment[`${side}_end`] > segment[`${side}_start`]);
  const sides = SIDES.filter((side) => match.evidence?.[side].pictures_from === "source" && !isPhoto(match, side));
  if (!sides.some(lasts)) return;
  const player = new Player(body, match, Object.fromEntries(sides.map((side) => [side, addresses[side]])), names);
  body.addEventListener("moment", (event) => player.choose(event.detail));
  body.querySelector(".stage > .controls").prepend(...player.inputs);
  body.querySelector(".stage").append(player.status);
}
