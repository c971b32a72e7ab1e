// The analysis screen. Every change is kept, and sent whole; the server answers with the screen to show.

import { keep, messages, post, recall, update } from "./screen.js";

const MOST_FITS = 30;
const QUIET_MILLISECONDS = 600;
const [view, progress, warning, chooser] = ["view", "progress", "alert", "chooser"].map((id) => document.getElementById(id));
const state = recall("analysis") ?? { choices: JSON.parse(view.dataset.start), earlier: [], changed: "", cancelled: false };
let running;

/** Run `work` in place of whatever is running, so that a slow answer never replaces a newer one. */
async function run(work) {
  running?.abort();
  const own = (running = new AbortController());
  report({ task: progress.dataset.working });
  warning.hidden = true;
  view.ariaBusy = "true";
  const timer = setTimeout(() => own === running && (progress.hidden = false), QUIET_MILLISECONDS);
  try {
    await work(own.signal);
  } catch {
    if (!own.signal.aborted) warn(document.body.dataset.lost);
  }
  clearTimeout(timer);
  if (own !== running) return;
  progress.hidden = true;
  view.ariaBusy = "false";
}

function report({ task, share }) {
  const [words, bar] = progress.children;
  words.textContent = task;
  if (share < 1) bar.value = share;
  else bar.removeAttribute("value");
}

function warn(text) {
  warning.textContent = text;
  warning.hidden = false;
}

async function follow(path, posted, signal) {
  for await (const message of messages(path, posted, signal)) {
    if (message.task) report(message);
    if (message.problem) warn(message.problem);
    if (message.download) Object.assign(document.createElement("a"), { href: message.download, download: "" }).click();
    if (message.fit) remember(message.fit);
    if (message.html) {
      const hadFocus = view.contains(document.activeElement);
      update(view, message.html);
      if (hadFocus && !view.contains(document.activeElement)) (view.querySelector("#target") ?? view.querySelector("button")).focus();
      view.querySelector("#choices [role=alert]")?.scrollIntoView({ block: "nearest" });
    }
  }
}

function remember(fit) {
  if (state.earlier.some(({ choices }) => JSON.stringify(choices) === JSON.stringify(fit.choices))) return;
  state.earlier = [...state.earlier, { ...fit, number: (state.earlier.at(-1)?.number ?? 0) + 1 }].slice(-MOST_FITS);
  keep("analysis", state);
}

function show() {
  keep("analysis", state);
  run((signal) => follow("show", state, signal));
}

function change(changes, control = "") {
  Object.assign(state.choices, changes);
  if (!Object.keys(changes).every((name) => name.startsWith("ask."))) state.changed = control;
  state.cancelled = false;
  show();
}

/** While the page asks for rows to predict, a table is taken for those. */
function open(file, control = document.getElementById("open.new") ? "ask.file" : "file") {
  if (file.size > Number(view.dataset.most)) return warn(view.dataset.large);
  if (/\.json$/i.test(file.name)) control = "file";
  run(async (signal) => {
    view.inert = true;
    const sent = post("upload", file, signal, { name: file.name }).finally(() => (view.inert = false));
    const { token, problem } = await (await sent).json();
    if (problem) {
      warn(problem);
      return follow("show", state, signal);
    }
    // A corrected copy of the same file keeps the choices.
    const isCopy = state.upload?.name === file.name && state.upload.token === state.choices.file;
    const isStale = (name) => (control === "file" ? !isCopy : name.startsWith("ask.read:"));
    for (const name of Object.keys(state.choices).filter(isStale)) delete state.choices[name];
    if (control === "file") state.upload = { name: file.name, token };
    change({ [control]: token }, control);
  });
}

view.addEventListener("change", ({ target }) => {
  const ticked = () => [...document.getElementsByName(target.name)].filter((box) => box.checked).map((box) => box.value);
  const value = target.type === "checkbox" ? ticked() : target.value;
  change({ ...JSON.parse(target.dataset.set ?? "{}"), [target.name]: value }, target.name);
});

view.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { set, open, download, copy, done } = button.dataset;
  if (set) change(JSON.parse(set), button.closest("[role=alert]") ? state.changed : "");
  if (download) {
    run(async (signal) => {
      await follow("show", state, signal); // the click may have ended some typing, whose answer it would cut short
      await follow("download", { ...state, what: download }, signal);
    });
  }
  if (open) {
    chooser.name = open;
    chooser.click();
  }
  if (copy) {
    await navigator.clipboard.writeText(document.getElementById(copy).textContent);
    button.textContent = done;
  }
});

document.getElementById("cancel").addEventListener("click", () => {
  state.cancelled = true;
  show();
});

chooser.addEventListener("change", () => {
  if (chooser.files.length) open(chooser.files[0], chooser.name || undefined);
  chooser.value = chooser.name = "";
});

document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain");
  const file = text ? new File([text], `${view.dataset.pasted}.tsv`) : event.clipboardData.files[0];
  const isTable = /\n./.test(text.trim()) || (!text && file);
  if (!isTable || event.target.matches?.("input[name]:not([type=checkbox])")) return;
  event.preventDefault();
  open(file);
});

for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    view.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop" && event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
  });
}

show();
