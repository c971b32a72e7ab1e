// What every screen shares: the tab's memory, and talking to the server. The words come from the templates.

const place = `sureline ${location.pathname.split("/")[1]}`; // a new run of the server has a new key, and no old files
export const language = document.documentElement.lang;

/** What this tab has kept under `name`. The analysis keeps its choices, with the open table, under "analysis". */
export const recall = (name) => JSON.parse(sessionStorage.getItem(`${place} ${name}`));
export const keep = (name, value) => sessionStorage.setItem(`${place} ${name}`, JSON.stringify(value));

export const post = (path, body, signal, query = {}) =>
  fetch(`${path}?${new URLSearchParams({ lang: language, ...query })}`, { method: "POST", body, signal });

/** Each message of a `streamed` endpoint. Aborting `signal` stops its work. */
export async function* messages(path, posted, signal) {
  const response = await post(path, JSON.stringify(posted), signal);
  if (!response.ok) throw new Error(response.statusText);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      signal?.throwIfAborted();
      yield JSON.parse(line);
    }
  }
}

/** Give `element` this HTML, keeping the nodes that stay, and with them the focus, the scrolling and unsent typing. */
export function update(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  updateChildren(element, template.content);
}

function updateChildren(parent, source) {
  const wanted = [...source.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const node of [...parent.children]) if (node.id && !ids.has(node.id)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    const isSame = (old) => old?.nodeName === node.nodeName && old.id === node.id;
    let old = next;
    while (node.id && old && !isSame(old)) old = old.nextSibling;
    if (isSame(old)) {
      while (next !== old) next = removed(next);
      next = old.nextSibling;
      updateNode(old, node);
    } else parent.insertBefore(node, next);
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function updateNode(old, node) {
  if (!(old instanceof Element)) return void (old.nodeValue = node.nodeValue);
  const { value, checked } = node;
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!node.hasAttribute("data-stale")) updateChildren(old, node);
  if (old.type === "checkbox") old.checked = checked;
  else if (old.matches("input, select") && !old.isBeingTyped && old.value !== value) old.value = value;
}

document.addEventListener("input", ({ target }) => (target.isBeingTyped = target.type === "text"));
for (const ending of ["change", "focusout"]) document.addEventListener(ending, ({ target }) => (target.isBeingTyped = false));
