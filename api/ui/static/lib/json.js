const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
const exactDigits = 15;

/**
 * JSON.parse, except that a number which JavaScript would round stays text. The API takes that text back.
 * @param {string} text
 */
export function parse(text) {
  return JSON.parse(
    text.replace(tokens, (token) => (token[0] === '"' || token.length <= exactDigits || survives(token) ? token : `"${token}"`)),
  );
}

/**
 * Reports whether text is a number that JavaScript writes back digit for digit.
 * @param {string} text
 */
export function survives(text) {
  const number = Number(text);
  return String(number) === text && Math.abs(number) <= Number.MAX_SAFE_INTEGER;
}

/**
 * Looks a name up that users chose, which may well be "constructor".
 * @template Value
 * @param {Record<string, Value> | null} record
 * @param {string} name
 */
export const own = (record, name) => (record && Object.hasOwn(record, name) ? record[name] : undefined);

/**
 * Indents JSON, but keeps on one line whatever fits there.
 * @param {Json | undefined} value
 * @returns {string}
 */
export function pretty(value, indent = '') {
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const inner = `${indent}  `;
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const parts = Object.entries(value).map(([key, member]) => (open === '[' ? '' : `${JSON.stringify(key)}: `) + pretty(member, inner));
  const line = open + parts.join(', ') + close;
  return line.length + indent.length <= 72 ? line : `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}
