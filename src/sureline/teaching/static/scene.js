// Drawing a scene and playing its frames. The replay has this file inside it, and the lessons load it.
//
// A panel has a title, a size and a frame in pixels, axes `x` and `y` that run from `low` to `high` across the frame,
// and layers. Under them lies either a `background` picture, or the axes' own `ticks` and `label`, and any `texts`.
// A layer's lines are each a flat list, x, y, x, y, ..., in the axes' units.

function add(parent, name, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) if (value !== undefined) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

export function toPixels({ frame, x, y }, [across, up]) {
  return [
    frame.x + (frame.width * (across - x.low)) / (x.high - x.low),
    frame.y + (frame.height * (y.high - up)) / (y.high - y.low),
  ];
}

export function fromPixels({ frame, x, y }, [across, down]) {
  return [
    x.low + ((across - frame.x) / frame.width) * (x.high - x.low),
    y.high - ((down - frame.y) / frame.height) * (y.high - y.low),
  ];
}

/** Fill `svg` with the panel, and return the paths of its layers, still empty. */
export function drawPanel(svg, panel) {
  const { width, height, frame, background } = panel;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  if (background) add(svg, "image", { href: background, width, height, preserveAspectRatio: "none" });
  else drawAxes(add(svg, "g", { class: "axes" }), panel);
  add(add(svg, "clipPath", { id: `${svg.id}-frame` }), "rect", frame);
  const layers = add(svg, "g", { "clip-path": `url(#${svg.id}-frame)`, "stroke-linecap": "round", "stroke-linejoin": "round" });
  return panel.layers.map((layer) =>
    add(layers, "path", {
      id: layer.name,
      class: "layer",
      fill: layer.filled ? layer.colour : "none",
      "fill-opacity": layer.filled || undefined,
      stroke: layer.colour,
      "stroke-width": layer.width,
      "stroke-dasharray": layer.dashed ? "6 5" : undefined,
    }),
  );
}

function drawAxes(group, panel) {
  const { frame, x, y, height } = panel;
  for (const [value, text] of x.ticks) {
    const [across, down] = toPixels(panel, [value, y.low]);
    add(group, "path", { d: `M${across},${frame.y}V${down}` });
    add(group, "text", { x: across, y: down, dy: "1.25em" }, text);
  }
  for (const [value, text] of y.ticks) {
    const [across, down] = toPixels(panel, [x.low, value]);
    add(group, "path", { d: `M${across},${down}h${frame.width}` });
    add(group, "text", { class: "left", x: across - 5, y: down, dy: ".35em" }, text);
  }
  for (const [at, text] of panel.texts ?? []) {
    const [across, down] = toPixels(panel, at);
    add(group, "text", { class: "remark", x: across, y: down, dy: ".35em" }, text);
  }
  add(group, "rect", frame);
  add(group, "text", { class: "label", x: frame.x + frame.width / 2, y: height, dy: "-.35em" }, x.label);
  add(group, "text", { class: "label", transform: `translate(0 ${frame.y + frame.height / 2}) rotate(-90)`, dy: "1em" }, y.label);
}

/** A layer with a `ring` has one of that radius about each point. */
export function drawLayer(path, panel, { ring }, lines) {
  const circle = ring ? `m${-ring},0a${ring},${ring} 0 1 0 ${2 * ring},0a${ring},${ring} 0 1 0 ${-2 * ring},0` : "";
  let d = "";
  for (const line of lines) {
    for (let k = 0; k < line.length; k += 2) {
      const pixels = toPixels(panel, line.slice(k, k + 2)).map((each) => each.toFixed(1));
      d += `${ring || !k ? "M" : " "}${pixels}${circle}`;
    }
  }
  path.setAttribute("d", d);
}

/** A slider over frames, and a button whose words are its data-play and data-pause. `show` may be asynchronous. */
export function player(slider, button, show, milliseconds) {
  let timer = null;

  function pause() {
    clearTimeout(timer);
    timer = null;
    button.textContent = button.dataset.play;
  }

  function go(frame) {
    pause();
    slider.value = frame;
    show(slider.valueAsNumber);
  }

  async function advance() {
    const own = timer, due = performance.now() + milliseconds();
    slider.stepUp();
    if (slider.value === slider.max) pause();
    await show(slider.valueAsNumber);
    if (timer === own) timer = setTimeout(advance, due - performance.now());
  }

  function toggle() {
    if (timer !== null) return pause();
    go(slider.value === slider.max ? 0 : slider.value);
    button.textContent = button.dataset.pause;
    timer = setTimeout(advance, milliseconds());
  }

  button.onclick = toggle;
  slider.oninput = () => go(slider.value);
  return { go, pause, toggle };
}
