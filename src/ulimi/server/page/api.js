// Talking to the server that this page came from.

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const UNREACHABLE = "The server cannot be reached. Is `ulimi serve` still running?";

const token = () => sessionStorage.getItem("token");
export const setToken = (text) => sessionStorage.setItem("token", text);

/** The JSON answer. XMLHttpRequest is used because `fetch` cannot report an upload's progress. */
export function request(path, { query = {}, body, signal, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open(body ? "POST" : "GET", `${path}?${new URLSearchParams(query)}`);
    call.responseType = "json";
    if (token()) call.setRequestHeader("Authorization", `Bearer ${token()}`);
    if (body) call.setRequestHeader("Content-Type", "application/octet-stream");
    call.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    call.onload = () => {
      if (call.status === 200) return resolve(call.response);
      reject(new Failure(call.response?.error ?? `The server answered ${call.status}.`, call.status));
    };
    call.onerror = () => reject(new Failure(UNREACHABLE));
    call.onabort = () => reject(signal.reason);
    signal?.addEventListener("abort", () => call.abort());
    call.send(body);
  });
}

export function openStream(query) {
  const url = new URL(`stream?${new URLSearchParams(query)}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  // A protocol's name may hold few kinds of character, so every other one is escaped.
  const escape = (text) => text.replace(/\W/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  return new WebSocket(url, token() ? ["ulimi", `token.${escape(token())}`] : ["ulimi"]);
}
