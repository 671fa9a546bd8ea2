// Draws each table from the JSON beside it, and sorts, filters and saves it.

const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const FEWEST_FILTERED = 4;
const LONGEST_SHOWN = 160;
const NUMERIC = ["number", "estimate", "scaled"];
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function format(number) {
  const whole = Number.isInteger(number) || Math.abs(number) >= 1000;
  return whole && Math.abs(number) < 1e15 ? WHOLE.format(number) : number.toPrecision(4);
}

// A cell is null, text, a number, or a number with the two ends of its interval.
const valueOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const spanOf = (cell) => `${format(cell[1])} to ${format(cell[2])}`;

function drawText(element, text) {
  const box = add(element, "div");
  const show = (textContent) => keepFlagsWhole(Object.assign(box, { textContent }));
  if (text.length <= LONGEST_SHOWN) return show(text);
  // A failure's first line is its cause, and the rest its log.
  show(`${text.split("\n")[0].slice(0, LONGEST_SHOWN)}… `);
  addButton(box, "Show all", () => show(text));
}

function drawCell(row, cell, kind) {
  const element = add(row, "td", { className: NUMERIC.includes(kind) ? `figure ${kind}-cell` : kind });
  if (cell === null) return;
  if (kind === "command") return addCopyButton(element, cell);
  if (!NUMERIC.includes(kind)) return drawText(element, cell);
  if (kind === "estimate") row.classList.add("estimated");
  add(element, "span", { textContent: format(valueOf(cell)) });
  if (Array.isArray(cell)) add(element, "small", { textContent: spanOf(cell) });
}

// A number is found as it is shown, with or without its commas, and by its full digits.
function searchable(cells, columns) {
  const texts = cells.flatMap((cell, index) => {
    if (cell === null || columns[index].kind === "command") return [];
    if (typeof cell === "string") return [cell];
    const shown = `≈${format(valueOf(cell))} ${Array.isArray(cell) ? spanOf(cell) : ""}`;
    return [shown, shown.replaceAll(",", ""), valueOf(cell)];
  });
  return texts.join("\n").toLowerCase();
}

function comparing(index, sign) {
  const collator = new Intl.Collator("en", { numeric: true });
  return (first, second) => {
    const [a, b] = [valueOf(first[index]), valueOf(second[index])];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  };
}

// The rule of analysis/spreadsheet.py: no text can be taken for a formula.
function csvField(cell) {
  if (typeof cell !== "string") return cell ?? "";
  const starts = (pattern, text) => new RegExp(`^(?:${pattern})`).test(text);
  const risky = starts(PATTERNS.FORMULA, cell) && !starts(`(?:${PATTERNS.NUMBER})$`, cell);
  const guard = !risky ? "" : starts(PATTERNS.FLAG, cell.replace(/^ +/, "")) ? " " : "'";
  return `"${guard}${cell.replaceAll('"', '""')}"`;
}

function asCsv(columns, rows) {
  const spanned = columns.map((_, index) => rows.some((row) => Array.isArray(row[index])));
  const head = columns.flatMap(({ name }, i) => (spanned[i] ? [name, `${name} low`, `${name} high`] : name));
  const fields = (cell, i) => (spanned[i] && !Array.isArray(cell) ? [cell, null, null] : cell);
  const lines = [head, ...rows.map((row) => row.flatMap(fields))];
  // Without the mark of UTF-8, Excel garbles the × of a heading.
  return `\ufeff${lines.map((line) => `${line.map(csvField).join(",")}\r\n`).join("")}`;
}

function drawTable(holder) {
  const { columns, rows, leading } = contentOf(holder);
  const original = [...rows];
  const leaders = new Set(rows.slice(0, leading));
  const controls = add(holder, "div", { className: "controls" });
  const filter = add(controls, "input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const count = add(controls, "span");
  const table = add(add(holder, "div", { className: "scroll" }), "table");
  tellIfWide(table.parentElement);
  const head = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  const texts = new Map();
  let limit = FIRST_ROWS;
  const more = addButton(holder, "Show more", () => {
    limit += MORE_ROWS;
    fill();
  });
  addButton(controls, "Save CSV", () => save(holder, "csv", "text/csv", asCsv(columns, matching())));

  function matching() {
    const words = filter.value.toLowerCase().match(/\S+/g) ?? [];
    if (words.length && !texts.size) rows.forEach((row) => texts.set(row, searchable(row, columns)));
    const tests = words.map((word) => settingTest(word) ?? ((row) => texts.get(row).includes(word)));
    return rows.filter((row) => tests.every((test) => test(row)));
  }

  // For a word such as "block=32,", as an answer writes it.
  function settingTest(word) {
    const [, key, value] = word.match(/^([^=]+)=(.+?)[,;.]?$/) ?? [];
    const index = columns.findIndex((column) => column.key.toLowerCase() === key);
    if (index >= 0) return (row) => [value, `${Number(value)}`].includes(`${valueOf(row[index])}`.toLowerCase());
    // What all rows have in common is in the caption.
    const shared = holder.querySelector("p.caption").textContent.toLowerCase().split(/[,.]?\s+|\.$/);
    return shared.includes(`${key}=${value}`) ? () => true : null;
  }

  function fill() {
    const found = matching();
    body.replaceChildren();
    for (const cells of found.slice(0, limit)) {
      const row = add(body, "tr", { className: leaders.has(cells) ? "leading" : "" });
      cells.forEach((cell, index) => drawCell(row, cell, columns[index].kind));
    }
    count.textContent = `${format(body.rows.length)} of ${format(found.length)} rows`;
    more.hidden = found.length <= limit;
  }

  columns.forEach(({ name, kind, falling }, index) => {
    const heading = add(head, "th", { className: NUMERIC.includes(kind) ? "figure" : kind, scope: "col" });
    if (kind === "command") return void (heading.textContent = name);
    add(heading, "button", { textContent: name });
    heading.onclick = () => {
      // The best are wanted first.
      const now = heading.getAttribute("aria-sort");
      const rising = now ? now !== "ascending" : !falling;
      for (const other of head.children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
      // From the first order, so that the winner stays ahead of its equals.
      original.forEach((row, place) => (rows[place] = row));
      rows.sort(comparing(index, rising ? 1 : -1));
      fill();
    };
  });
  filter.oninput = fill;
  filter.hidden = count.hidden = rows.length < FEWEST_FILTERED;
  fill();
}

document.querySelectorAll(".table").forEach(drawTable);
