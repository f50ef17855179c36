// Label selectors, such as service_name="api",pod=~"web-.*". On the agent's page the agent reads
// them; a file has only this.

const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/.source;
const CONDITION = new RegExp(`^\\s*(\\w+|${QUOTED})\\s*(=~|!~|!=|=)\\s*(${QUOTED})\\s*(?:,|$)`);

/** @param {string} selector */
function withoutBraces(selector) {
  return selector
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
}

/** @param {string} word */
function unquoted(word) {
  if (/^\w/.test(word)) return word;
  const inner = word.slice(1, -1);
  if (word[0] === "`") return inner;
  const asJson = inner.replace(/\\.|"/g, (found) => ({ "\\'": "'", '"': '\\"' })[found] ?? found);
  try {
    return String(JSON.parse(`"${asJson}"`));
  } catch {
    throw new Error(`${word} has an unknown escape; double the backslash, or use \`backquotes\``);
  }
}

/**
 * @param {string} operator
 * @param {string} wanted
 * @returns {(value: string) => boolean}
 */
function valueTest(operator, wanted) {
  const isNegated = operator[0] === "!";
  if (operator[1] !== "~") return (value) => (value === wanted) !== isNegated;
  const flags = wanted.startsWith("(?i)") ? "si" : "s";
  const pattern = new RegExp(`^(?:${wanted.replace(/^\(\?i\)/, "")})$`, flags);
  return (value) => pattern.test(value) !== isNegated;
}

/**
 * Throws an Error that says what is wrong.
 * @param {string} selector
 * @returns {(labels: Map<string, string>) => boolean}
 */
export function parseSelector(selector) {
  /** @type {{name: string, holds: (value: string) => boolean}[]} */
  const conditions = [];
  for (let rest = withoutBraces(selector); rest.trim(); ) {
    const found = CONDITION.exec(rest);
    if (!found)
      throw new Error(
        `cannot read ${rest.trim()}; write conditions like comm="make" or thread=~"gc.*"`,
      );
    conditions.push({ name: unquoted(found[1]), holds: valueTest(found[2], unquoted(found[3])) });
    rest = rest.slice(found[0].length);
  }
  return (labels) => conditions.every(({ name, holds }) => holds(labels.get(name) ?? ""));
}

/**
 * @param {string} name
 * @param {"=" | "!="} operator
 * @param {string} value
 */
export function condition(name, operator, value) {
  return `${/^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name)}${operator}${JSON.stringify(value)}`;
}

/**
 * An id that was pasted from a trace becomes its condition; any other text stays.
 * @param {string} text
 */
export function withIdNamed(text) {
  if (!/^([0-9a-f]{16}){1,2}$/i.test(text)) return text;
  return condition(text.length === 32 ? "trace_id" : "span_id", "=", text);
}

/**
 * Adds a condition, or takes it out if it is there.
 * @param {string} selector
 * @param {string} toggled
 */
export function toggleCondition(selector, toggled) {
  const parts = withoutBraces(selector).match(new RegExp(`(?:${QUOTED}|[^,])+`, "g")) ?? [];
  const others = parts.map((part) => part.trim()).filter((part) => part !== toggled);
  return (others.length < parts.length ? others : [...others, toggled]).join(", ");
}
