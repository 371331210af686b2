// Names, numbers and matches in words.

const SIDES = ["query", "reference"];
const SIDE_NAMES = { query: "query", reference: "reference" };
const RELATION_VERBS = {
  duplicate: "duplicates",
  version: "is a version of",
  contains: "contains",
  contained: "is in",
  overlap: "overlaps",
};
const SOUND_WORDS = {
  same: "The sound is the same.",
  different: "The sound differs.",
  "one-sided": "Only one of the two has sound.",
  silent: "Neither has sound.",
};
const DIFFERENCE_WORDS = {
  cropped: "Cropped",
  inset: "Inset",
  mirrored: "Mirrored",
  turned: "Turned",
  overlay: "Part of the picture differs",
  colour: "Other colours",
  speed: "Another speed",
  length: "Another length",
  sound: "Other sound",
};

// Spells out control codes, changes of direction and the stand-ins for bytes that are not UTF-8.
function printable(text) {
  const unprintable = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu;
  return text.replace(unprintable, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function number(value, digits = 0) {
  return value.toLocaleString("en", { maximumFractionDigits: digits });
}

function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

function percent(share) {
  return share > 0 && share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`;
}

// In powers of a thousand, as the commands print sizes.
function byteSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${number(bytes / 1000 ** power, 1)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

function clock(seconds, digits = 1) {
  const units = 10 ** digits;
  const count = Math.round(seconds * units);
  const [hours, minutes] = [Math.floor(count / (3600 * units)), Math.floor(count / (60 * units)) % 60];
  const whole = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${whole}:${((count % (60 * units)) / units).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

function timeSpan(start, end) {
  return clock(start) === clock(end) ? `at ${clock(start)}` : `${clock(start)} – ${clock(end)}`;
}

function capital(text) {
  return text[0].toUpperCase() + text.slice(1);
}

function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

function spanOf(segment, side) {
  return [segment[`${side}_start`], segment[`${side}_end`]];
}

// People know a video by its own path, not by its descriptor's.
function pathOf(match, side) {
  return match[`${side}_video`] ?? match[side];
}

function isPhoto(match, side) {
  const duration = match.evidence?.[side].duration;
  if (duration !== undefined) return duration === 0;
  return match.segments.length > 0 && match.segments.every((segment) => segment[`${side}_end`] === 0);
}

function lengthOf(duration) {
  return duration ? clock(duration) : "photo";
}

function videoFacts({ duration, width, height, size } = {}) {
  return dotted(duration !== undefined && lengthOf(duration), width && `${width}×${height}`, size && byteSize(size));
}

function relationWords(match, names) {
  const photos = SIDES.filter((side) => isPhoto(match, side));
  const [query, reference] = [names.query, names.reference];
  if (match.match && photos.length === 1) {
    const video = photos[0] === "query" ? "reference" : "query";
    const places = match.segments.length > 1 ? ` It fits ${match.segments.length} places.` : "";
    const frame = match.evidence?.[video].frames[0];
    const best = frame ? ` The most alike frame is at ${clock(frame.time)}.` : "";
    return [`The photo shows a frame of the ${names[video]}.`, places + best];
  }
  const whole = photos.length ? "the same picture" : "the same footage from start to end";
  const relation = {
    duplicate: `The two show ${whole}.`,
    version: `The two show ${whole}, but they differ.`,
    contains: `The ${query} contains all of the ${reference}.`,
    contained: `The ${query} is an excerpt of the ${reference}.`,
    overlap: "The two share some footage, and each has more of its own.",
    "same-scene": "Not a copy. The two seem to show the same place or thing.",
    similar: "Not a copy. Nothing that the two share was found.",
  }[match.relation];
  const coverage =
    ` The shared part is ${percent(match.query_coverage)} of the ${query} and ` +
    `${percent(match.reference_coverage)} of the ${reference}.`;
  const sound = SOUND_WORDS[match.sound] ? ` ${SOUND_WORDS[match.sound]}` : "";
  return [relation, match.match && !photos.length && coverage + sound];
}

// How the query has changed a segment. A photo has no pace.
function editWords({ speed, reversed, mirrored, rotation }, hasPace = true) {
  const changed = speed > 1 ? `sped up to ${speed.toFixed(2)}×` : `slowed to ${speed.toFixed(2)}×`;
  const pace = speed === 0 ? "frozen" : Math.abs(speed - 1) > 0.02 ? changed : !reversed && "same speed";
  const turn = rotation > 180 ? `${360 - rotation}° anticlockwise` : `${rotation}° clockwise`;
  const notes = [
    reversed && "played backwards",
    hasPace && pace,
    mirrored && "mirrored",
    rotation > 3 && rotation < 357 && `turned ${turn}`,
  ];
  return notes.filter(Boolean).join(", ") || "unchanged";
}

// Times are left out where the difference holds for all that the two share.
function differenceWords({ kind, start, end }, { segments }, names) {
  if (kind === "length" && end > 0) return `Only in the ${names.query}, ${timeSpan(start, end)}`;
  const isPartial = end > 0 && segments.some((s) => s.query_start < start - 0.1 || s.query_end > end + 0.1);
  return DIFFERENCE_WORDS[kind] + (isPartial ? `, ${timeSpan(start, end)}` : "");
}
