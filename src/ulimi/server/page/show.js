// Making elements, and how times, probabilities and languages are shown.
// Text goes into the page only as text nodes, so a file's name or a model's label is never markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function clock(seconds, decimals = 0) {
  const units = Math.floor(seconds * 10 ** decimals + 1e-6);
  const minutes = Math.floor(units / (60 * 10 ** decimals));
  const rest = (units / 10 ** decimals - 60 * minutes).toFixed(decimals);
  return `${minutes}:${rest.padStart(decimals ? 3 + decimals : 2, "0")}`;
}

export const percent = (share) => `${Math.round(100 * share)}\u00a0%`;

/** A probability, which is never rounded up to certainty. */
export const chance = (probability) => (probability > 0.99 ? ">99\u00a0%" : percent(probability));

export const names = new Map();
export const nameOf = (language) => names.get(language) ?? language;

const COLOURS = 8;

/** A function that gives each language a colour, in the order in which it meets them. */
export function palette() {
  const seen = new Map();
  return (element, language) => {
    if (!seen.has(language)) seen.set(language, seen.size % COLOURS);
    element.style.setProperty("--colour", `var(--language-${seen.get(language)})`);
    return element;
  };
}

export const BAR = 3; // pixels from one bar of a waveform to the next

/** Draw a bar for each of `levels` (0 to 1), in the colour of `languageAt(its index)`, if any. */
export function drawBars(svg, levels, languageAt, paint) {
  const middle = svg.clientHeight / 2;
  const strokes = new Map();
  levels.forEach((level, index) => {
    const half = level * (middle - 2);
    const language = languageAt(index);
    const bar = `M${index * BAR + 1} ${(middle - half).toFixed(1)}v${(2 * half).toFixed(1)}`;
    strokes.set(language, (strokes.get(language) ?? "") + bar);
  });
  svg.replaceChildren();
  for (const [language, bars] of strokes) {
    const path = document.createElementNS(svg.namespaceURI, "path");
    path.setAttribute("d", bars);
    svg.append(language === undefined ? path : paint(path, language));
  }
}
