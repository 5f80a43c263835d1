// Showing a recording's timeline, and playing it.

import { $, BAR, chance, clock, drawBars, make, nameOf, palette, percent } from "./show.js";

const audio = $("audio");
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];

let timeline = null;
let paint = null;
let zoom = 1;
let current = -1; // the stretch that was last chosen or reached
let stopAt = Infinity;

export function showTimeline(found, file) {
  [timeline, paint, zoom, current] = [found, palette(), 1, -1];
  const { waveform, ...saved } = timeline;
  for (const url of [audio.src, $("save").href]) URL.revokeObjectURL(url);
  audio.src = URL.createObjectURL(file);
  $("save").href = URL.createObjectURL(new Blob([JSON.stringify(saved, null, 1)]));
  $("save").download = `${file.name.replace(/\.[^.]*$/, "")}.json`;
  setPlayable(true);

  // Colours go by first appearance, as they do while recording.
  $("lane").replaceChildren(...timeline.stretches.map(block));
  $("stretches").replaceChildren(...timeline.stretches.map(row));
  const shares = Object.entries(timeline.shares).sort((a, b) => b[1] - a[1]);
  $("shares").replaceChildren(...shares.map(share));
  $("name").textContent = file.name;
  $("verdict").textContent =
    new Intl.ListFormat("en-GB").format(shares.map(([language]) => nameOf(language))) || "No speech";
  $("result").hidden = false;
  draw();
  showPosition();
}

export function hideTimeline() {
  audio.pause();
  $("result").hidden = true;
}

const across = (seconds) => `${(100 * seconds) / timeline.duration}%`;
const span = ({ start, end }) => `${clock(start, 1)} – ${clock(end, 1)}`;
const dot = () => make("span", { className: "dot" });

function share([language, part]) {
  const amount = make("span", { className: "soft" }, `${percent(part)} of the speech`);
  return paint(make("li", {}, dot(), `${nameOf(language)} `, amount), language);
}

function block(stretch) {
  const [name, sure] = [nameOf(stretch.language), chance(stretch.probability)];
  const title = `${name}, ${span(stretch)}, probability ${sure}`;
  const element = make("div", { title }, make("span", {}, name), make("small", {}, sure));
  element.style.left = across(stretch.start);
  element.style.width = `calc(${across(stretch.end - stretch.start)} - 1px)`;
  return paint(element, stretch.language);
}

function row(stretch, index) {
  const meter = make("span", { className: "meter" });
  meter.style.setProperty("--filled", `${100 * stretch.probability}%`);
  const button = make(
    "button",
    { onclick: () => playStretch(index) },
    make("span", { className: "soft" }, span(stretch)),
    make("span", {}, dot(), nameOf(stretch.language)),
    meter,
    make("span", { title: "Probability" }, chance(stretch.probability)),
  );
  return paint(make("li", {}, button), stretch.language);
}

const stretchAt = (time) => timeline.stretches.findIndex(({ start, end }) => start <= time && time < end);

function draw() {
  if ($("result").hidden) return;
  const { waveform, duration, stretches } = timeline;
  $("track").style.width = `${100 * zoom}%`;
  const width = $("track").clientWidth;
  const bars = width / BAR;
  const levels = Array.from({ length: bars }, (_, bar) => {
    const [from, to] = [bar, bar + 1].map((edge) => Math.floor((edge * waveform.length) / bars));
    return Math.max(...waveform.slice(from, Math.max(to, from + 1))) / 100;
  });
  const languageAt = (bar) => stretches[stretchAt(((bar + 0.5) * duration) / bars)]?.language;
  drawBars($("wave"), levels, languageAt, paint);

  const step = TICKS.find((seconds) => (seconds * width) / duration > 70) ?? duration;
  const count = Math.ceil((duration * (1 - 36 / width)) / step);
  $("axis").replaceChildren(
    ...Array.from({ length: count }, (_, tick) =>
      make("span", { style: `left: ${across(tick * step)}` }, clock(tick * step)),
    ),
  );
  $("zoom-out").disabled = zoom === 1;
  $("zoom-in").disabled = bars > waveform.length;
}

function zoomBy(factor) {
  const view = $("view");
  const middle = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  zoom *= factor;
  draw();
  view.scrollLeft = middle * view.scrollWidth - view.clientWidth / 2;
}

function play(from, until = Infinity) {
  if (audio.error) return;
  [audio.currentTime, stopAt] = [from, until];
  audio.play().catch(() => {}); // interrupted by the next click, or unplayable as `onerror` shows
}

function playStretch(index) {
  const stretch = timeline.stretches[index];
  if (!stretch) return;
  mark(index);
  play(stretch.start, stretch.end);
}

function mark(index) {
  current = index;
  for (const old of document.querySelectorAll(".current")) old.classList.remove("current");
  const [list, button] = [$("stretches"), $("stretches").children[index].firstChild];
  for (const element of [button, $("lane").children[index]]) element.classList.add("current");
  // Not `scrollIntoView`, which would move the whole page away from the waveform.
  const [outer, inner] = [list, button].map((element) => element.getBoundingClientRect());
  list.scrollTop += Math.min(inner.top - outer.top, 0) + Math.max(inner.bottom - outer.bottom, 0);
}

function showPosition() {
  const time = audio.currentTime;
  $("playhead").hidden = !time;
  $("playhead").style.left = across(time);
  $("clock").textContent = `${clock(time, 1)} / ${clock(timeline.duration, 1)}`;
  $("play").textContent = audio.paused ? "Play" : "Pause";
  if (audio.paused) return;
  if (time >= stopAt) return audio.pause();
  const [index, view] = [stretchAt(time + 0.01), $("view")];
  if (stopAt === Infinity && index >= 0 && index !== current) mark(index);
  const x = $("playhead").offsetLeft - view.scrollLeft;
  if (x < 0 || x > view.clientWidth) view.scrollLeft += x - 20;
}

function setPlayable(playable) {
  $("play").disabled = !playable;
  $("mute").hidden = playable;
}

function animate() {
  showPosition();
  if (!audio.paused) requestAnimationFrame(animate);
}

audio.onplay = animate;
audio.onpause = audio.ontimeupdate = showPosition; // a hidden tab draws no frames
audio.onerror = () => setPlayable(false);
$("play").onclick = () => (audio.paused ? play(audio.ended ? 0 : audio.currentTime) : audio.pause());
$("zoom-in").onclick = () => zoomBy(2);
$("zoom-out").onclick = () => zoomBy(1 / 2);
$("track").onclick = (event) => {
  const { left, width } = $("track").getBoundingClientRect();
  const time = ((event.clientX - left) / width) * timeline.duration;
  if (stretchAt(time) >= 0 && !$("axis").contains(event.target)) playStretch(stretchAt(time));
  else play(time);
};
new ResizeObserver(draw).observe($("view"));

const KEYS = {
  " ": () => $("play").click(),
  ArrowLeft: () => playStretch(Math.max(0, current - 1)),
  ArrowRight: () => playStretch(current + 1),
  "+": () => $("zoom-in").click(),
  "=": () => $("zoom-in").click(),
  "-": () => $("zoom-out").click(),
};
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  // Space presses a button as usual, apart from a stretch's, where it pauses.
  const taken = target.matches(key === " " ? "input, button:not(li > *)" : "input");
  if ($("result").hidden || taken || !KEYS[key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[key]();
});
