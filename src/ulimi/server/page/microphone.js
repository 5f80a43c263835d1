// Recording: the language is followed live, and the whole recording is handed back at the end.

import { Failure, UNREACHABLE, openStream } from "./api.js";
import { $, BAR, chance, clock, drawBars, nameOf, palette } from "./show.js";

const BARS_A_BLOCK = 2;
const BARS_A_SECOND = 10 * BARS_A_BLOCK;
const CAUSES = {
  NotAllowedError: "The microphone is blocked. Allow it for this page in the browser, and try again.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone is in use by another program.",
};

/** Record until Stop or the server's limits. Resolves to the file, and any failure that ended it. */
export async function record(languages, limits) {
  const microphone = await openMicrophone();
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule("page/capture.js");
    const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
    const capture = new AudioWorkletNode(context, "capture", mono);
    context.createMediaStreamSource(microphone).connect(capture);
    return await follow(capture.port, context.sampleRate, languages, limits);
  } finally {
    $("live").hidden = true;
    for (const track of microphone.getTracks()) track.stop();
    context.close();
  }
}

async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Failure("Browsers allow the microphone only on localhost or over HTTPS.");
  }
  try {
    // These filters are made for calls, and distort speech.
    const audio = { echoCancellation: false, noiseSuppression: false };
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    throw new Failure(CAUSES[error.name] ?? `The microphone cannot be opened: ${error.message}`);
  }
}

function follow(port, rate, languages, limits) {
  const socket = openStream({ sample_rate: rate, languages });
  const longest = Math.min(limits.max_audio_seconds, limits.max_upload_bytes / (2 * rate)) - 0.2;
  const [blocks, levels, events] = [[], [], []];
  const paint = palette();
  let sent = 0;

  $("now").textContent = "Listening…";
  $("now").style.removeProperty("--colour");
  $("live").hidden = false;
  $("stop").focus();

  return new Promise((resolve) => {
    function finish(failure) {
      port.onmessage = socket.onmessage = socket.onclose = null;
      socket.close();
      resolve({ file: blocks.length ? wav(blocks, rate) : null, failure });
    }
    port.onmessage = ({ data: block }) => {
      blocks.push(block);
      while (socket.readyState === WebSocket.OPEN && sent < blocks.length) socket.send(blocks[sent++]);
      levels.push(...peaks(block));
      draw(levels, events, paint);
      $("elapsed").textContent = clock(blocks.length / 10);
      if (blocks.length / 10 >= longest) finish(new Failure("Recording stopped at the server's limit."));
    };
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.event === "error") return finish(new Failure(event.error));
      events.push(event);
      paint($("now"), event.language).textContent = `${nameOf(event.language)} ${chance(event.probability)}`;
    };
    socket.onclose = () => finish(new Failure(UNREACHABLE));
    $("stop").onclick = () => finish();
  });
}

function peaks(block) {
  const found = Array(BARS_A_BLOCK).fill(0);
  block.forEach((sample, index) => {
    const bar = Math.floor((index * BARS_A_BLOCK) / block.length);
    found[bar] = Math.max(found[bar], Math.abs(sample) / 32768);
  });
  return found;
}

function draw(levels, events, paint) {
  const recent = levels.slice(-Math.floor($("live-wave").clientWidth / BAR));
  const first = levels.length - recent.length;
  const loudest = Math.max(0.1, ...recent);
  const languageAt = (bar) => events.findLast((e) => e.start <= (first + bar) / BARS_A_SECOND)?.language;
  drawBars($("live-wave"), recent.map((level) => level / loudest), languageAt, paint);
}

function wav(blocks, rate) {
  const size = 2 * blocks.length * blocks[0].length;
  const [u16, u32] = [Uint16Array, Uint32Array].map((kind) => (...values) => kind.from(values));
  const format = [u32(16), u16(1, 1), u32(rate, 2 * rate), u16(2, 16)]; // 16-bit PCM, one channel
  const header = ["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size)];
  return new File([...header, ...blocks], "microphone.wav", { type: "audio/wav" });
}
