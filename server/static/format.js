// Numbers and names as people read them, and numbers as people type them.

const LONGEST_JSON = 50_000;

function formatter(options) {
  const { format } = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
}

const inRupees = { style: "currency", currency: "INR" };
export const whole = formatter({ maximumFractionDigits: 0 });
export const tenths = formatter({ maximumFractionDigits: 1 });
export const number = formatter({ maximumFractionDigits: 3 });
export const money = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const percent = formatter({ style: "percent" });
export const signed = formatter({ maximumFractionDigits: 4, signDisplay: "exceptZero" });
export const rupees = formatter({ ...inRupees, maximumFractionDigits: 0, minimumFractionDigits: 0 });
export const price = formatter({ ...inRupees, trailingZeroDisplay: "stripIfInteger" });

export const withSign = (format) => (value) =>
  (value > 0 && /[1-9]/.test(format(value)) ? "+" : "") + format(value);
export const toneOf = (value) => (value > 0 ? "good" : value < 0 ? "bad" : undefined);
export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Add up `amountOf` over the rows that share a key. */
export function totalsBy(rows, keyOf, amountOf) {
  const totals = new Map();
  for (const row of rows) totals.set(keyOf(row), (totals.get(keyOf(row)) ?? 0) + amountOf(row));
  return totals;
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `seo_title` as "SEO title". */
export const words = (name) =>
  capital(name.replaceAll("_", " ").replace(/\b(seo|sku|url|id)\b/g, (short) => short.toUpperCase()));

export const clip = (text, most) =>
  text.length > most ? `${text.slice(0, most)}… (${whole(text.length - most)} more characters)` : text;
export const json = (value) => clip(JSON.stringify(value, null, 2) ?? "null", LONGEST_JSON);

const CURRENCY = /^([-+]?)(?:\p{Sc}|rs\.?|inr)\s*|\s*(?:\p{Sc}|rs\.?|inr|\/-)$/giu;
/** In threes, or in the Indian way. `1,5` is left alone: it could be a decimal. */
const GROUPED = /^[-+]?[1-9]\d{0,2}(?:[, ]\d{2,3})*[, ]\d{3}(?:\.\d*)?$/;
const PLAIN = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;

/** `1,899` as `1899`. */
export function plainDigits(typed) {
  const text = typed.normalize("NFKC").replace("−", "-").trim();
  return GROUPED.test(text) ? text.replace(/[, ]/g, "") : text;
}

/** Text that is not a number is sent as it is, for the server to name. */
export function numberOr(typed) {
  const digits = plainDigits(plainDigits(typed).replace(CURRENCY, "$1"));
  return PLAIN.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : typed;
}

export const isNumeric = (property) => ["number", "integer"].includes(property?.type);

/** What typed text stands for, by its JSON Schema. */
export function valueFor(property, typed) {
  if (!isNumeric(property)) return typed;
  return typed.toLowerCase() === "null" ? null : numberOr(typed);
}
