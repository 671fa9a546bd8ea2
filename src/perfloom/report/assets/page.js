// What the tables and charts share, and the page's own controls. Text only ever goes in as textContent.

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addButton(parent, textContent, onclick) {
  return add(parent, "button", { className: "action", textContent, onclick });
}

function contentOf(element, reviver) {
  return JSON.parse(element.querySelector("script").textContent, reviver);
}

// A browser would break a line after a flag's dash.
function keepFlagsWhole(element) {
  const parts = element.textContent.split(/((?<!\S)-\S+)/);
  element.replaceChildren();
  parts.forEach((textContent, index) => {
    add(element, "span", { textContent, className: index % 2 ? "flag" : "" });
  });
}

function addCopyButton(parent, text) {
  const button = addButton(parent, "Copy", () => {
    // Unlike navigator.clipboard, this also works in a page that is served over plain HTTP.
    const field = add(document.body, "textarea", { value: text, readOnly: true, className: "unseen" });
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus({ preventScroll: true });
    if (!copied) return void prompt("Copy this:", text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  button.title = text;
}

// A phone draws no scroll bar, so what is cut off at the edge would seem to end there.
function tellIfWide(frame) {
  const hint = Object.assign(document.createElement("p"), { className: "caption wide", hidden: true });
  hint.textContent = "Scroll sideways for more →";
  frame.before(hint);
  const watcher = new ResizeObserver(() => (hint.hidden = frame.scrollWidth <= frame.clientWidth + 1));
  [frame, frame.firstElementChild].forEach((element) => watcher.observe(element));
}

// The file is named for the section, and for the chart or table that `holder` is.
function save(holder, suffix, type, text) {
  const name = `${holder.closest("section").dataset.name} ${holder.dataset.title}`;
  const download = `${name.replace(/[^\p{L}\p{N}_]+/gu, "-").slice(0, 80)}.${suffix}`;
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function followSections() {
  const menu = document.querySelector("nav select");
  const sections = [...document.querySelectorAll("section")];
  menu.onchange = () => {
    const chosen = menu.value;
    location.hash = chosen;
    // The address may have named this section already.
    document.getElementById(chosen).scrollIntoView();
  };
  onscroll = () => {
    const reached = sections.findLast((each) => each.getBoundingClientRect().top < innerHeight / 3);
    menu.value = (reached ?? sections[0]).id;
  };
}

document.querySelectorAll(".answer code, .answer:not(:has(code)), .flags").forEach(keepFlagsWhole);
for (const snippet of document.querySelectorAll(".snippet")) {
  addCopyButton(snippet, snippet.querySelector("code").textContent);
}
followSections();
