// The page's flow: the token, the candidates, and a file or the microphone on its way to a timeline.

import { Failure, request, setToken } from "./api.js";
import { record } from "./microphone.js";
import { $, make, nameOf, names } from "./show.js";
import { hideTimeline, showTimeline } from "./timeline.js";

const chosen = new Set();
// One candidate would win whatever is said, so it counts only once there is a second.
const candidates = () => (chosen.size > 1 ? [...chosen] : []);
let service = null;
let lastFile = null;
let upload = null;
let recording = false;

function report(failure) {
  if (failure?.name === "AbortError") return;
  $("error").hidden = !failure;
  $("error").textContent = failure?.message.replace(/^(the|no) /, (word) => word[0].toUpperCase() + word.slice(1));
  if (failure?.status === 401) askForToken();
}

function askForToken() {
  $("start").hidden = true;
  $("sign-in").hidden = false;
  $("token").select();
}

async function connect() {
  service = await request("info");
  const languages = service.languages.toSorted((a, b) => a.name.localeCompare(b.name));
  for (const { language, name } of languages) names.set(language, name);
  $("languages").replaceChildren(...languages.map(({ language, name }) => new Option(language, name)));
  $("limits").textContent =
    `Audio or video, up to ${service.max_upload_bytes / 1e6} MB and ` +
    `${+(service.max_audio_seconds / 60).toFixed(2)} minutes. The server keeps none of it.`;
  $("sign-in").hidden = true;
  $("start").hidden = false;
  showChosen();
  report(null);
}

async function segment(file, notice = null) {
  upload?.abort();
  const mine = (upload = new AbortController());
  lastFile = file;
  hideTimeline();
  report(notice);
  const onProgress = (sent) => {
    $("doing").textContent = `${sent < 1 ? "Sending" : "Listening to"} ${file.name}`;
    if (sent < 1) $("progress").value = sent;
    else $("progress").removeAttribute("value");
  };
  onProgress(0);
  $("busy").hidden = false;
  try {
    if (!file.size) throw new Failure(`${file.name} is empty.`);
    if (file.size > service.max_upload_bytes) {
      throw new Failure(`${file.name} is larger than the limit of ${service.max_upload_bytes / 1e6} MB.`);
    }
    const query = { name: file.name, languages: candidates(), waveform: true };
    const timeline = await request("segment", { query, body: file, signal: mine.signal, onProgress });
    document.body.classList.add("used");
    showTimeline(timeline, file);
    if (document.activeElement !== $("candidate")) $("verdict").focus();
  } catch (failure) {
    report(failure);
  } finally {
    if (upload === mine) $("busy").hidden = true;
  }
}

async function listen() {
  upload?.abort();
  hideTimeline();
  report(null);
  setRecording(true);
  document.body.classList.add("used");
  try {
    const { file, failure } = await record(candidates(), service);
    if (file) segment(file, failure);
    else report(failure);
  } catch (failure) {
    report(failure);
  } finally {
    setRecording(false);
  }
}

function setRecording(on) {
  recording = on;
  for (const control of $("start").querySelectorAll("button, input")) control.disabled = on;
}

function showChosen() {
  const chip = (language) => {
    const onclick = () => {
      chosen.delete(language);
      $("candidate").focus();
      changeCandidates();
    };
    const ariaLabel = `Remove ${nameOf(language)}`;
    return make("button", { type: "button", ariaLabel, onclick }, `${nameOf(language)} ×`);
  };
  $("chosen").replaceChildren(...[...chosen].map(chip));
  $("candidate").placeholder =
    [`all ${names.size} languages, or type some`, "add at least one more"][chosen.size] ?? "add another";
}

function changeCandidates() {
  showChosen();
  report(null);
  if (lastFile) segment(lastFile);
}

/** Take what was typed: names, codes, or a part that only one name has. */
function addCandidates() {
  const typed = $("candidate").value.split(",").map((text) => text.trim().toLowerCase());
  const found = typed.filter(Boolean).map((text) => {
    const all = [...names].map(([code, name]) => [code, name.toLowerCase()]);
    const exact = all.find(([code, name]) => code.toLowerCase() === text || name === text);
    const partly = all.filter(([, name]) => name.includes(text));
    if (exact || partly.length === 1) return (exact ?? partly[0])[0];
    return new Failure(partly.length ? `Several languages match “${text}”.` : `The model has no language “${text}”.`);
  });
  const failure = found.find((language) => language instanceof Failure);
  if (failure || !found.length) return report(failure);
  for (const language of found) chosen.add(language);
  $("candidate").value = "";
  changeCandidates();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  const token = $("token").value.trim();
  if (!/^[!-~]+$/.test(token)) return report(new Failure("The token is wrong", 401));
  setToken(token);
  connect().then(() => $("choose").focus(), report);
};
$("candidates").onsubmit = (event) => {
  event.preventDefault();
  addCandidates();
};
$("candidate").onchange = addCandidates;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  if ($("file").files.length) segment($("file").files[0]);
  $("file").value = ""; // so that the same file can be chosen again
};
$("record").onclick = listen;
$("cancel").onclick = () => upload.abort();

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    const { files } = event.dataTransfer;
    if (kind !== "drop" || !files.length || $("start").hidden || recording) return;
    segment(files[0], files.length > 1 ? new Failure("One at a time: this is the first file.") : null);
  });
}

connect().catch((failure) => (failure.status === 401 ? askForToken() : report(failure)));
