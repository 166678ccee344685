// Users' text enters the page as text nodes. The one piece of HTML is the explanation, which the
// server has escaped.
const OPEN_FIELDS = 8;
const PAUSE_MS = 250;
const $ = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraphs = (texts, className) => texts.map((text) => element("p", { className }, text));
const asText = (value) => (Array.isArray(value) ? JSON.stringify(value) : String(value ?? ""));
const brief = (value) =>
  typeof value === "number" ? String(Number(value.toPrecision(Math.abs(value) < 1e4 ? 4 : 15))) : value.slice(0, 10);

async function ask(path, body) {
  const response = await fetch(path, body && { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer. Is `nearkin serve` still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ detail: "The server failed to answer." }));
  throw Object.assign(new Error(refusal.detail), { column: refusal.column });
}

// The form

function labelled(field, at) {
  const options = (field.choices ?? []).map((choice) => new Option(choice, choice));
  const label = element("label", { className: "field" }, field.name);
  if (field.range) label.append(element("small", {}, field.range.map(brief).join(" to ")));
  field.input = field.complete
    ? element("select", {}, ...options, new Option("(not known)", ""))
    : element("input", { placeholder: "not known", spellcheck: false });
  if (options.length && !field.complete) {
    label.append(element("datalist", { id: `choices-${at}` }, ...options));
    field.input.setAttribute("list", `choices-${at}`);
  }
  field.input.setAttribute("aria-label", field.name);
  field.input.value = asText(field.value);
  field.input.addEventListener("input", () => edited(field));
  label.append(field.input);
  return label;
}

// Whatever is not a plain number goes as it was typed, for the server to read or refuse.
function cell({ input, kind, value }) {
  if (input.value === asText(value)) return value;
  if (!input.value.trim()) return null;
  if (kind === "vector") return input.value.replace(/[[\]]/g, "").split(",").map((one) => (isFinite(one) ? Number(one) : one));
  return kind === "number" && /^-?\d{1,15}(\.\d+)?$/.test(input.value) ? Number(input.value) : input.value;
}

// The answer. One request is under way at a time, and the last edit always gets its own.

let shown = null; // the row whose answer is on the page
let change = null; // the field being edited, and the row from before that began
let timer, busy, again;

function edited(field) {
  if (change?.field !== field) change = shown && { field, before: shown };
  clearTimeout(timer);
  timer = setTimeout(update, PAUSE_MS);
}

async function update() {
  again = busy;
  if (busy) return;
  busy = true;
  $("app").ariaBusy = "true";
  const row = Object.fromEntries(fields.map((field) => [field.name, cell(field)]));
  const before = change?.before;
  let problem = null;
  try {
    const response = await ask("try", JSON.stringify({ rows: before ? [row, before] : [row] }));
    showAnswer(await response.json(), row, before);
  } catch (error) {
    problem = error;
  }
  showProblem(problem);
  busy = false;
  $("app").ariaBusy = "false";
  if (again) update();
}

function whatChanged(row, before) {
  const names = Object.keys(row).filter((name) => asText(row[name]) !== asText(before[name]));
  if (names.length !== 1) return names.length ? `Changing ${names.length} columns` : "";
  const [from, to] = [before, row].map((one) => asText(one[names[0]]) || "not known");
  return `Changing ${names[0]}${(from + to).length > 50 ? "" : ` from ${from} to ${to}`}`;
}

function showAnswer(answer, row, before) {
  const folds = () => [...$("explanation").querySelectorAll("summary")];
  const open = folds().filter((one) => one.parentNode.open).map((one) => one.textContent);
  const changed = before && whatChanged(row, before);
  $("verdict").textContent = answer.verdict;
  $("interval").textContent = answer.interval;
  $("moved").textContent = changed ? `${changed} ${answer.moved}` : "";
  $("notices").replaceChildren(...paragraphs(answer.notices ?? [], "warning"));
  $("explanation").innerHTML = answer.html;
  for (const one of folds()) one.parentNode.open = open.includes(one.textContent);
  shown = row;
}

function showProblem(problem) {
  $("problem").textContent = problem?.message.replace(/^Row 1, column/, "Column") ?? "";
  $("app").classList.toggle("stale", Boolean(problem));
  for (const { input, name, value } of fields) {
    input.ariaInvalid = String(name === problem?.column);
    input.classList.toggle("changed", input.value !== asText(value));
  }
}

// A whole file

async function upload(file) {
  if (!file) return;
  const say = (...parts) => $("uploaded").replaceChildren(...parts);
  URL.revokeObjectURL($("uploaded").querySelector("a")?.href);
  say(element("p", {}, `Predicting ${file.name}…`));
  $("upload").scrollIntoView({ block: "nearest" });
  try {
    const response = await ask($("interval").textContent ? "predict/file?coverage=0.9" : "predict/file", file);
    const download = `${file.name.replace(/\.[^.]*$/, "")}-predictions.csv`;
    // Without the mark, Excel does not read it as UTF-8.
    const table = new Blob(["\ufeff", await response.blob()], { type: "text/csv" });
    const link = element("a", { href: URL.createObjectURL(table), download }, `Download ${download}`);
    say(element("p", {}, link), ...paragraphs(JSON.parse(response.headers.get("Nearkin-Notices")), "warning"));
    link.focus();
  } catch (error) {
    say(...paragraphs([error.message], "refused"));
  }
  $("file").value = "";
}

const { name, fields, facts } = await (await ask("form")).json();
const labels = fields.map(labelled);
const folded = labels.length > 1.5 * OPEN_FIELDS ? labels.splice(OPEN_FIELDS) : [];
document.title = `${name} · nearkin`;
$("fields").append(...labels);
$("more-fields").append(...folded);
$("more").hidden = !folded.length;
$("more").firstElementChild.textContent = `${folded.length} more columns`;
$("facts").append(...facts.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)]));

$("find").addEventListener("input", ({ target }) => {
  for (const label of folded) label.hidden = !label.firstChild.data.toLowerCase().includes(target.value.toLowerCase());
});
$("form").addEventListener("submit", (event) => event.preventDefault());
$("reset-row").addEventListener("click", () => {
  for (const field of fields) field.input.value = asText(field.value);
  change = null;
  update();
});
$("file").addEventListener("change", ({ target }) => upload(target.files[0]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("app").classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") upload(event.dataTransfer.files[0]);
  });
}
update();
