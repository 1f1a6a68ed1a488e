// Numbers as the page shows them, and as people type them.

/** Only what is certain reads as 0% or 100%, and an estimate is never certain. A rare event keeps two digits. */
export function percent(p, estimated = false) {
  if (estimated) return `≈${p < 0.005 ? "0" : (100 * p).toFixed(0)}%`;
  if (p === 0 || p === 1) return `${100 * p}%`;
  if (p < 0.0000995) return Number(p.toPrecision(2)).toExponential();
  if (p < 0.00995) return `${rounded(100 * p, 2)}%`;
  return p < 0.99995 ? `${(100 * p).toFixed(p < 0.999 ? 1 : 2)}%` : ">99.99%";
}

/** The change of a probability, in percentage points. Nothing where it would read as zero. */
export const points = (change) =>
  Math.abs(change) < 0.0005 ? "" : `${change > 0 ? "+" : "−"}${Math.abs(100 * change).toFixed(1)}`;

/** In a form that can be typed in again. */
export const rounded = (number, digits = 6) => String(Number(number.toPrecision(digits)));

/** A utility or a mean. Like money, it keeps all its whole digits. */
export function figure(number, digits = 6) {
  const size = Math.abs(number);
  if (size < 1e-4 || size >= 1e15) return rounded(number, digits);
  const precision = size < 10 ** (digits - 1) ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 };
  return number.toLocaleString("en", precision);
}

export const bits = (amount) =>
  `${amount < 0.001 && amount > 0 ? Number(amount.toPrecision(2)).toExponential() : amount.toFixed(3)} bits`;

/** NaN unless the text is a number, which may end in a percent sign. */
export function parseNumber(text) {
  const [, digits, sign] = /^\s*([^\s%]+)\s*(%?)\s*$/.exec(text.replace("−", "-")) ?? [];
  const number = sign ? Number((digits / 100).toPrecision(15)) : Number(digits);
  return Number.isFinite(number) ? number : NaN;
}
