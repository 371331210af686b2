"use strict";
// Plays a segment in both videos at once. The first that the browser can play leads; the other keeps step.

const SEEK_BEYOND_SECONDS = 0.4;
const CATCH_UP_SECONDS = 0.5;
const PLAYBACK_RATES = [0.0625, 16];

// Resolves to null if the browser cannot play it.
function loadVideo(address) {
  return new Promise((resolve) => {
    const video = html("video", {
      playsinline: true,
      preload: "auto",
      loadeddata: () => resolve(video.videoWidth ? video : null),
      error: () => resolve(null),
    });
    video.muted = true;
    video.src = address;
  });
}

// One video, with positions given as a share of the segment.
class Playhead {
  constructor(video, [start, end]) {
    this.video = video;
    // A file's own clock need not start at zero, though a match's times do.
    this.start = start + (video.seekable.length ? video.seekable.start(0) : 0);
    this.length = end - start;
  }

  get share() {
    return (this.video.currentTime - this.start) / this.length;
  }

  set share(share) {
    this.video.currentTime = this.start + share * this.length;
  }

  follow(leader) {
    if (this.video.seeking || leader.video.seeking) return;
    const behind = (leader.share - this.share) * this.length;
    if (Math.abs(behind) > SEEK_BEYOND_SECONDS) this.share = leader.share;
    // Small gaps are closed by pace, as a seek would stutter.
    const rate = this.length / leader.length + Math.max(-0.5, Math.min(behind / CATCH_UP_SECONDS, 0.5));
    this.video.playbackRate = Math.max(PLAYBACK_RATES[0], Math.min(rate, PLAYBACK_RATES[1]));
  }
}

class Player {
  constructor(body, match, addresses) {
    Object.assign(this, { body, match, addresses, videos: null, heads: [], playing: false, segment: 0 });
    this.button = html("button", { class: "play", click: () => this.toggle() });
    const input = () => this.scrub(Number(this.slider.value));
    this.slider = html("input", { type: "range", max: 1, step: 0.001, "aria-label": "Place in the segment", input });
    this.note = html("span", { class: "quiet" });
    this.controls = html("div", { class: "controls" }, this.button, this.slider, this.note);
  }

  // The body has just drawn that segment's still frames, in place of the videos.
  choose(segment) {
    this.pause();
    Object.assign(this, { segment, heads: [] });
    this.slider.value = 0;
  }

  async mount() {
    this.videos ??= Promise.all(SIDES.map((side) => this.addresses[side] && loadVideo(this.addresses[side])));
    const videos = await this.videos;
    if (this.heads.length) return;
    const segment = this.match.segments[this.segment];
    SIDES.forEach((side, index) => {
      const [video, span] = [videos[index], spanOf(segment, side)];
      if (!video || span[1] <= span[0]) return;
      const figure = this.body.querySelectorAll(".frame")[index];
      const outline = outlined(this.match.evidence[side], segment[`${side}_region`], "The matched region");
      figure.querySelector(".screen").replaceChildren(video, outline);
      this.heads.push(Object.assign(new Playhead(video, span), { figure, side, from: span[0] }));
    });
    const failed = SIDES.filter((side, index) => this.addresses[side] && !videos[index]);
    if (failed.length) this.note.textContent = `This browser cannot play the ${failed.join(" or the ")}.`;
  }

  async toggle() {
    if (this.playing) return this.scrub(this.heads[0].share);
    await this.scrub(this.slider.value < 1 ? Number(this.slider.value) : 0);
    if (!this.heads.length || this.playing) return;
    this.playing = true;
    this.button.textContent = "Pause";
    // A pause that comes before playing has begun rejects the promise, and is no fault.
    for (const { video } of this.heads) video.play().catch(() => {});
    this.timer = setInterval(() => this.tick(), 40);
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

  async scrub(share) {
    this.pause();
    await this.mount();
    // The segment's very end is already the next shot's first frame.
    for (const head of this.heads) head.share = Math.max(Math.min(share, 1 - 0.05 / head.length), 0);
    this.show(share);
  }

  show(share) {
    this.slider.value = share;
    for (const { figure, side, from, length } of this.heads) {
      figure.querySelector("figcaption").textContent = `${capital(side)} at ${clock(from + share * length)}`;
    }
  }

  pause() {
    clearInterval(this.timer);
    for (const { video } of this.heads) video.pause();
    this.playing = false;
    const sides = SIDES.filter((side) => this.addresses[side]);
    this.button.textContent = sides.length === 2 ? "Play side by side" : `Play the ${sides[0]}`;
  }
}

function addPlayer(body, match, addresses) {
  const moving = SIDES.filter((side) => addresses[side] && match.evidence[side].duration > 0);
  const lasts = match.segments.some((segment) => moving.some((side) => segment[`${side}_end`] > segment[`${side}_start`]));
  if (!lasts) return;
  const player = new Player(body, match, Object.fromEntries(moving.map((side) => [side, addresses[side]])));
  body.addEventListener("segment", (event) => player.choose(event.detail));
  body.querySelector(".views").after(player.controls);
}
