// The lessons. Each control changes the lesson's state, which is sent whole; the server works out all that is shown.

import { drawLayer, drawPanel, fromPixels, player, toPixels } from "./scene.js";
import { keep, messages, post, recall } from "./screen.js";

const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, { low, high }) => Math.min(Math.max(value, low), high);
const pairs = (flat) => flat.flatMap((value, k) => (k % 2 ? [] : [[value, flat[k + 1]]]));
const element = (name, properties) => Object.assign(document.createElement(name), properties);

const END = 1e6; // a step beyond any run's, so that one who has reached the end stays there while the run changes
const MOST_SAMPLES = 100;
const figures = all("figure"), [dataPicture, secondPicture] = all("figure svg");
const kept = recall("lessons") ?? { lesson: "parabola", states: {} };
let state, shown; // of the lesson in view, and the server's last reply about it
let drawable; // the last state that the server could draw
const stills = []; // what each picture has under its lines
let beginning; // the state that the lesson last began from, on opening, on Reset or with another table
let picked = null; // the place in `grips()` of what the keyboard moves
let asking = null, isStale = false, reading = null, sampling = null;

// Asking

/** One request is out at a time, and changes made meanwhile go together in the next. So no answer overtakes another. */
function change(changes) {
  state = { ...state, ...changes };
  isStale = true;
  $("view").ariaBusy = "true";
  return (asking ??= ask());
}

async function ask() {
  try {
    while (isStale) {
      isStale = false;
      const sent = state, from = beginning, reply = await (await post("lesson", JSON.stringify(sent))).json();
      if (from !== beginning) continue;
      if (!reply.problem) [shown, drawable] = [reply, sent];
      else if (drawable && !isStale) state = drawable;
      kept.states[sent.lesson] = drawable;
      keep("lessons", kept);
      if (shown) draw();
      else drawTable();
      if (reply.problem) say("problem", reply.problem);
    }
  } catch {
    stop();
    say("problem", document.body.dataset.lost);
  }
  asking = null;
  $("view").ariaBusy = Boolean(reading);
}

// Drawing

function say(status, message) {
  $("status").dataset.status = status;
  if ($("message").textContent !== message) $("message").textContent = message;
}

function setSlider(input, value, text, range = {}) {
  Object.assign(input, range);
  if (!isStale) input.value = value; // or the thumb would be pulled back from under a finger
  input.nextElementSibling.value = input.ariaValueText = text;
}

function draw() {
  $("readout").textContent = shown.readout;
  $("answer").textContent = shown.answer;
  $("listing").textContent = shown.python;
  say(shown.status, shown.message);
  drawTable();
  [$("hand0"), $("hand1")].forEach((input, k) => {
    const slider = shown.sliders[k];
    if ((input.parentNode.hidden = !slider)) return;
    input.previousElementSibling.textContent = slider.label;
    const step = slider.step ?? 10 ** Math.floor(Math.log10((slider.high - slider.low) / 150));
    const decimals = Math.max(0, -Math.round(Math.log10(step))), value = shown.hand[k];
    const text = Math.abs(value) < 1e3 * Math.max(-slider.low, slider.high) ? Number(value.toFixed(decimals)).toFixed(decimals) : value.toExponential(0); // never -0.0
    setSlider(input, value, text, { step, min: (Math.ceil(slider.low / step - 1e-9) * step).toFixed(decimals), max: slider.high });
  });
  setSlider($("rate"), shown.rates.findLastIndex((rate) => rate <= shown.rate), shown.rate, { max: shown.rates.length - 1 });
  setSlider($("step"), shown.step, shown.step, { max: Math.max(shown.last, 1) });
  for (const input of all("[data-state]")) {
    if (input.type === "checkbox") input.checked = state[input.id] ?? input.defaultChecked;
    else setSlider(input, state[input.id] ?? input.defaultValue, state[input.id] ?? input.defaultValue);
  }
  all(".kind").forEach((swatch, k) => (swatch.ariaLabel = shown.classes[k]));
  figures.forEach((figure, k) => (figure.hidden = !shown.panels[k]));
  drawPictures();
}

function drawPictures() {
  const em = parseFloat(getComputedStyle(document.body).fontSize);
  const boxes = figures.map((figure) => figure.lastChild.getBoundingClientRect());
  shown.panels.forEach((panel, k) => {
    const svg = figures[k].querySelector("svg"), { width, height } = boxes[k];
    const left = em * (1.9 + 0.52 * Math.max(3, ...panel.y.ticks.map(([, text]) => text.length)));
    Object.assign(panel, { width, height, frame: { x: left, y: 6, width: width - left - em, height: height - 2.7 * em - 6 } });
    const mark = k === 0 && grips()[picked];
    const layers = [...panel.layers, ...(mark ? [{ name: "picked", lines: [mark.at], colour: "#000", width: 2, ring: 11, dashed: true }] : [])];
    const styles = layers.map(({ lines, name, ...style }) => ({ ...style, name: `${panel.name}-${name}` })); // no control has these ids
    const still = { ...panel, layers: styles }, key = JSON.stringify(still);
    // Laying out text is the browser's slowest work here, and most changes only move lines.
    if (stills[k]?.key !== key) {
      stills[k] = { key, paths: drawPanel(svg, still) };
      svg.classList.toggle("touchable", k === 0 || "to_hand" in panel);
      svg.ariaLabel = figures[k].querySelector("h2").textContent = panel.title;
      figures[k].querySelector("ul").replaceChildren(...layers.filter((layer) => layer.label).map(legend));
    }
    stills[k].paths.forEach((path, j) => drawLayer(path, panel, layers[j], layers[j].lines));
  });
}

function legend(layer) {
  const swatch = element("i", { className: ["ring", "filled", "dashed"].filter((style) => layer[style]).join(" ") });
  const item = element("li", { textContent: layer.label });
  swatch.style.color = layer.colour;
  item.prepend(swatch);
  return item;
}

// The controls

const { go, pause } = player($("step"), $("play"), playTo, () => Math.max(25, 700 / (1 + shown.step / 4)));

function playTo(step) {
  sampling = null;
  // From the best weights there would be nowhere to go.
  if (state.solved) return change({ solved: false, step });
  return change({ step: step && step >= shown.last ? END : step });
}

function stop() {
  pause();
  sampling = null;
}

/** The parameters where they now are, but for one, which is where the learner will start. */
function setByHand(k, value) {
  stop();
  const now = state.step || state.solved || state.hand?.length !== shown.hand.length ? shown.hand : state.hand;
  const hand = now.map((each, j) => (shown.sliders[j] ? clamp(each, shown.sliders[j]) : each));
  change({ hand: hand.with(k, value), step: 0, solved: false });
}

async function drawSamples(count) {
  stop();
  const own = (sampling = {});
  for (let k = 0; k < count && sampling === own; k++) {
    const samples = [...(state.samples ?? []), Math.floor(Math.random() * 2 ** 31)].slice(-MOST_SAMPLES);
    const best = state.lesson === "curve" ? { solved: true } : {};
    await change({ samples, points: null, step: 0, revealed: true, ...best });
    if (k < count - 1) await new Promise((resolve) => setTimeout(resolve, 80));
  }
}

[$("hand0"), $("hand1")].forEach((input, k) => (input.oninput = () => setByHand(k, input.valueAsNumber)));
$("rate").oninput = () => change({ rate: shown.rates[$("rate").value] });
$("forward").onclick = () => go($("step").valueAsNumber + 1);
$("sample").onclick = () => drawSamples(1);
$("samples").onclick = () => drawSamples(20);
$("copy").onclick = () => navigator.clipboard.writeText($("listing").textContent);
addEventListener("keydown", ({ key }) => key === "Escape" && $("python").togglePopover(false));
$("reset").onclick = () => begin({ lesson: state.lesson, sheet: state.sheet, table: state.table });
for (const input of all("[data-state]")) {
  input.oninput = () => {
    const value = input.type === "checkbox" ? input.checked : input.valueAsNumber;
    const isOfBumps = ["bumps", "width", "solved"].includes(input.id);
    if (isOfBumps) stop();
    // A rate that was on offer only for raw data, or that suited a loss of another size, is dropped.
    const rate = input.id === "logarithm" || (input.id === "standardise" && state.rate < 0.001) ? { rate: null } : {};
    change({ [input.id]: value, ...rate, ...(isOfBumps && { step: 0 }) });
  };
}

// The points

/** What can be moved in the picture of the data: its points, and then the tops of a curve's bumps. */
function grips() {
  const tops = pairs(shown.panels[0].layers.find((layer) => layer.name === "handles")?.lines[0] ?? []);
  return [
    ...(state.points ?? shown.points).map((point, row) => ({ row, at: point.slice(0, 2) })),
    ...tops.map((at, bump) => ({ bump, at, floor: at[1] - shown.hand[bump] })),
  ];
}

const hasOutcomes = () => shown.classes.length && shown.points[0].length === 2;

/** Inside the picture, and no finer than a pixel. An outcome is 0 or 1. */
function placed(at) {
  const [across, up] = [shown.panels[0].x, shown.panels[0].y].map((axis, k) =>
    Number(clamp(at[k], axis).toFixed(clamp(Math.ceil(-Math.log10((axis.high - axis.low) / 500)), { low: 0, high: 100 }))),
  );
  return [across, hasOutcomes() ? Number(up > 0.5) : up];
}

function editPoints(edit) {
  sampling = null;
  change({ points: edit(state.points ?? shown.points), samples: [] });
}

function move({ row, bump, floor }, at) {
  if (row === undefined) return setByHand(bump, placed(at)[1] - floor);
  editPoints((points) => (row in points ? points.with(row, [...placed(at), ...points[row].slice(2)]) : points));
}

function add(at) {
  const kind = shown.points[0].length > 2 ? [Number(tool() === "1")] : [];
  editPoints((points) => [...points, [...placed(at), ...kind]]);
  return { row: state.points.length - 1 };
}

const remove = (grip) => editPoints((points) => points.filter((_, row) => row !== grip.row));
const tool = () => document.querySelector("[name=tool]:checked").value;

function pixels(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return [event.clientX - box.x, event.clientY - box.y];
}

function nearest(event) {
  const [x, y] = pixels(event), reach = event.pointerType === "mouse" ? 13 : 24;
  const distance = ({ at }) => Math.hypot(...toPixels(shown.panels[0], at).map((each, k) => each - [x, y][k]));
  return grips().filter((grip) => distance(grip) < reach).sort((a, b) => distance(a) - distance(b))[0];
}

/** `press` returns what to do with each place that the pointer is dragged to, or nothing. */
function draggable(svg, k, press) {
  let drag = null;
  const place = (event) => fromPixels(shown.panels[k], pixels(event));
  svg.addEventListener("pointerdown", (event) => {
    if (!shown || event.button || !event.isPrimary) return;
    if ((drag = press(place(event), event))) svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => shown && event.isPrimary && drag?.(place(event)));
  svg.addEventListener("lostpointercapture", ({ target }) => target === svg && (drag = null));
}

draggable(dataPicture, 0, (at, event) => {
  const { x, y } = shown.panels[0], isInside = clamp(at[0], x) === at[0] && clamp(at[1], y) === at[1];
  let grip = nearest(event);
  picked = null;
  if (tool() === "remove" && grip?.bump === undefined) return void (grip && remove(grip));
  grip ??= isInside && add(at);
  return grip && ((to) => move(grip, to));
});
dataPicture.addEventListener("pointermove", (event) => shown && dataPicture.classList.toggle("near", Boolean(nearest(event))));

draggable(secondPicture, 1, (at) => {
  const toHand = shown.panels[1].to_hand;
  const setStart = ([across, up]) => {
    stop();
    change({ hand: toHand.map(([a, b], k) => clamp(a * across + b * up, shown.sliders[k])), step: 0 });
  };
  if (toHand) setStart(at);
  return toHand && setStart;
});

dataPicture.onkeydown = (event) => {
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!shown || event.ctrlKey || event.metaKey || event.altKey) return;
  const { x, y } = shown.panels[0], count = grips().length, grip = grips()[picked];
  if (event.key === "Enter" || (arrow && !grip)) picked = grip ? (picked + count + (event.shiftKey ? -1 : 1)) % count : 0;
  else if (event.key === "+") picked = add([(x.low + x.high) / 2, (y.low + y.high) / 2]).row;
  else if (arrow) move(grip, [grip.at[0] + (arrow[0] * (x.high - x.low)) / 40, grip.at[1] + arrow[1] * (hasOutcomes() ? 1 : (y.high - y.low) / 40)]);
  else if (["Delete", "Backspace"].includes(event.key) && grip) remove(grip);
  else return;
  event.preventDefault();
  drawPictures();
};
dataPicture.addEventListener("blur", () => picked !== null && ((picked = null), drawPictures()));

// The table that is open on the page

function drawTable({ menus = [], picks = [], note = "" } = state.table ?? {}) {
  $("own").checked = Boolean(reading) || menus.length > 0;
  $("view").classList.toggle("own", Boolean(state.sheet));
  $("note").textContent = note;
  if ($("menus").dataset.of !== ($("menus").dataset.of = JSON.stringify(menus))) {
    const options = (menu) => menu.map((pick) => new Option(pick.filter((part) => part !== null).join(" = "), JSON.stringify(pick)));
    $("menus").replaceChildren(...menus.map((_, k) => element("select", { ariaLabel: `${$("menus").dataset.label} ${k + 1}` })));
    menus.forEach((menu, k) => $("menus").children[k].append(...options(menu)));
  }
  picks.forEach((pick, k) => ($("menus").children[k].value = JSON.stringify(pick)));
}

async function readTable(picks) {
  stop();
  reading?.abort();
  const { signal } = (reading = new AbortController()), { lesson } = state, found = {};
  $("view").ariaBusy = "true";
  say("", $("view").dataset.reading);
  try {
    for await (const message of messages("lesson-table", { lesson, picks, choices: recall("analysis")?.choices ?? {} }, signal))
      Object.assign(found, message);
  } catch {
    if (signal.aborted) return;
    found.problem = document.body.dataset.lost;
  }
  reading = null;
  await begin({ lesson, sheet: found.sheet, table: { menus: found.menus, picks: found.picks, note: found.note } });
  if (found.problem) say("problem", found.problem);
}

$("own").oninput = () => ($("own").checked ? readTable([]) : begin({ lesson: state.lesson }));
$("menus").onchange = () => readTable(all("select", $("menus")).map((menu) => JSON.parse(menu.value)));

// The lessons

function begin(first) {
  stop();
  reading?.abort();
  [state, beginning, shown, drawable, reading, picked] = [first, first, null, null, null, null];
  return change({});
}

function openLesson() {
  const links = all("#lessons a"), wanted = links.find((link) => link.hash === location.hash);
  const lesson = (kept.lesson = wanted?.hash.slice(1) ?? kept.lesson);
  for (const link of links) link.ariaCurrent = link.hash === `#${lesson}` ? "page" : null;
  for (const part of all("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(lesson);
  document.querySelector("[name=tool]").checked = true;
  begin(kept.states[lesson] ?? { lesson });
}

addEventListener("hashchange", openLesson);
// Until a lesson has been drawn, there is nothing for its controls to change.
for (const type of ["click", "input"])
  $("stage").addEventListener(type, (event) => shown || $("tools").contains(event.target) || event.stopPropagation(), true);
new ResizeObserver(() => shown && drawPictures()).observe($("pictures"));
openLesson();
