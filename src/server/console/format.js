const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const NONE = "–";

export const count = (n) => (n === null ? NONE : whole.format(n));
export const shortCount = (n) => (n < 100_000 ? whole : compact).format(n);
export const counted = (n, noun, format = count) => `${format(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds === null) return NONE;
  if (seconds < 0.9995) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 100 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** For a time that ticks on the page, where milliseconds would only flicker. */
export const roughly = (seconds) => duration(seconds === null ? null : Math.max(seconds, 1));
export const ago = (time, now) => (now - time < 2 ? "just now" : `${duration(now - time)} ago`);
export const dateAndTime = (time) => new Date(time * 1000).toLocaleString();

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${Number((n / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");
