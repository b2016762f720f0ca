// Numbers as people type and read them.

const POINT = (0.5).toLocaleString().includes(",") ? "," : "."; // the browser's decimal mark
const WRITTEN = {
  ".": /^-?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?$/,
  ",": /^-?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?$/,
};

/** "19,99", "$1,299.50" or "1.299,50". The browser's language settles "1,299". NaN for anything else. */
export function readNumber(typed) {
  const text = typed.normalize("NFKC").replace(/[\s'\p{Sc}]/gu, "");
  const fitting = Object.keys(WRITTEN).filter((mark) => WRITTEN[mark].test(text));
  if (fitting.length === 0 || !/\d/.test(text)) return NaN;
  const point = fitting.includes(POINT) ? POINT : fitting[0];
  return Number(text.replaceAll(point === "." ? "," : ".", "").replace(",", "."));
}

/** For a text field: `readNumber` reads it back. */
export const writeNumber = (number) => String(number ?? "").replace(".", POINT);

/** A catalog does not say what its currency is. */
export const money = (amount) =>
  amount.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
