// The server renders every page, and each works without this script. The script keeps a page current, and keeps the
// browser on it while the server is down, since a kiosk has no way back from the browser's own error page.

const REFRESH_MS = 5000;
const PATIENCE_MS = 8000;
// On a shared tablet, an Undo must not wait for the next operator.
const DONE_SHOWN_MS = 120000;
const LIST = "toolwear-list";
const OPERATOR = "toolwear-operator";

let shownAt = new Date();
// Counts what the operator has done, so that a reply which was overtaken by it is dropped.
let turn = 0;
let saving = false;
// The id and the fields of a form that got no reply. It may have been saved all the same.
let unconfirmed = null;
// Refreshes may overlap, and an earlier one must not replace what a later one has shown.
let refreshesBegun = 0;
let refreshShown = 0;

const source = () => document.querySelector("main").dataset.source;

async function load(address, options = {}) {
  const reply = await fetch(address, {
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...options,
    headers: { Accept: "text/html", ...options.headers },
  });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  // What is not one of these pages comes from a proxy in front of a server that is down.
  if (reply.status >= 500 || !(reply.redirected || page.querySelector("main"))) throw new Error(reply.statusText);
  pointBack(page);
  localize(page);
  return { page, reply };
}

// What only this browser knows: its time zone, and who uses it.
function localize(page) {
  for (const time of page.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const isToday = at.toDateString() === new Date().toDateString() && !time.closest(".as-of");
    const day = isToday ? {} : { weekday: "short", day: "numeric", month: "short" };
    time.textContent = at.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit" });
  }
  page.getElementById("operator")?.setAttribute("value", localStorage.getItem(OPERATOR) ?? "");
}

// A part that is slow to draw is fetched apart from the page, and only when its address changes.
async function fillPart(page) {
  const address = page.querySelector("[data-part]")?.dataset.part;
  const place = document.querySelector("[data-part]");
  if (!place || address === undefined || address === place.dataset.shown) return;
  place.dataset.shown = address;
  const part = address && (await load(address).catch(() => null))?.page.getElementById("forecast");
  if (address === place.dataset.shown) place.replaceChildren(part || "");
}

// Links to the list lead to it as this tab last showed it, with its filters.
function pointBack(page) {
  for (const link of page.querySelectorAll("a[data-back]")) {
    link.setAttribute("href", sessionStorage.getItem(LIST) ?? "/");
  }
}

function rememberList() {
  if (location.pathname === "/" && source()) sessionStorage.setItem(LIST, source());
  pointBack(document);
}

function setOnline(online) {
  if (online) shownAt = new Date();
  document.getElementById("shown-at").textContent = shownAt.toLocaleTimeString();
  document.getElementById("offline").hidden = online;
  document.body.classList.toggle("stale", !online);
}

const textFields = (part) => [...part.querySelectorAll("input:not([type=hidden], [type=checkbox], #operator)")];

function inUse(part) {
  const focused = document.activeElement;
  const editing = part.contains(focused) && focused.matches("input:not([type=checkbox]), select");
  return editing || part.matches(":active") || textFields(part).some((field) => field.value);
}

function replaceKeepingFocus(shown, fresh) {
  const identity = (element) => element.id || element.getAttribute("href") || element.outerHTML;
  const focused = shown.contains(document.activeElement) && identity(document.activeElement);
  const ticked = [...shown.querySelectorAll("input:checked")].map((box) => box.id);
  for (const box of fresh.querySelectorAll("[type=checkbox]")) box.checked = ticked.includes(box.id);
  shown.replaceWith(fresh);
  const successor = focused && [...fresh.querySelectorAll("a, button, input")].find((each) => identity(each) === focused);
  if (successor) successor.focus({ preventScroll: true });
}

// Only the parts marked data-live are replaced, and none that somebody is typing in or pressing.
async function refresh() {
  if (!source() || saving) return;
  const began = turn;
  const number = ++refreshesBegun;
  const isOvertaken = () => began !== turn || number < refreshShown;
  try {
    const headers = unconfirmed ? { "X-Save-Id": unconfirmed.id } : { "X-Refreshing": "1" };
    const { page, reply } = await load(source(), { headers });
    if (isOvertaken()) return;
    refreshShown = number;
    if (unconfirmed && page.getElementById("message")) return showReply(page, unconfirmed.fields);
    if (!reply.ok || !document.querySelector("[data-live]")) return location.assign(source());
    for (const fresh of page.querySelectorAll("[data-live]")) {
      const shown = document.getElementById(fresh.id);
      if (shown && !inUse(shown) && !shown.isEqualNode(fresh)) replaceKeepingFocus(shown, fresh);
    }
    setOnline(true);
    fillPart(page);
  } catch {
    if (!isOvertaken()) setOnline(false);
  }
}

async function keepRefreshing() {
  await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

async function go(address) {
  try {
    const reply = await fetch("/livez", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!reply.ok) throw new Error(reply.statusText);
    location.assign(address);
  } catch {
    setOnline(false);
  }
}

function setSaving(underWay) {
  saving = underWay;
  document.getElementById("saving").hidden = !underWay;
  document.getElementById("unsaved").hidden = underWay || !unconfirmed;
  document.body.classList.toggle("saving", underWay);
}

// It is shown under the page's own address, so a reload neither posts again nor repeats the message.
function showReply(page, sent) {
  const unsent = textFields(document).filter((field) => field.value && !sent.has(field.name));
  document.querySelector("main").replaceWith(page.querySelector("main"));
  for (const field of unsent) document.getElementById(field.id)?.setAttribute("value", field.value);
  if (source()) history.replaceState(null, "", source());
  document.title = page.title;
  scrollTo(0, 0);
  document.querySelector("main [autofocus], #message")?.focus({ preventScroll: true });
  const done = document.querySelector("#message.done");
  setTimeout(() => done?.remove(), DONE_SHOWN_MS);
  unconfirmed = null;
  setSaving(false);
  setOnline(true);
  fillPart(document);
}

async function save(address, fields) {
  if (saving) return;
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const by = document.getElementById("operator")?.value.trim();
  if (by && !fields.get("by")) fields.set("by", by);
  turn += 1;
  setSaving(true);
  try {
    const { page, reply } = await load(address, { method: "POST", body: fields, headers: { "X-Save-Id": id } });
    if (reply.redirected) return location.assign(reply.url);
    showReply(page, fields);
  } catch {
    unconfirmed = { id, fields };
  } finally {
    setSaving(false);
  }
}

function filter(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  const address = form.getAttribute("action") + (given.length ? `?${new URLSearchParams(given)}` : "");
  turn += 1;
  document.querySelector("main").dataset.source = address;
  history.replaceState(null, "", address);
  rememberList();
  refresh();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const entries = new FormData(form, event.submitter);
  const fields = form.enctype === "multipart/form-data" ? entries : new URLSearchParams(entries);
  if (form.method === "post") save(address, fields);
  else if (form.id === "filters") filter(form);
  else go(`${address}?${fields}`);
});

document.addEventListener("input", (event) => {
  if (event.target.form?.id === "filters") filter(event.target.form);
  if (event.target.id === "operator") localStorage.setItem(OPERATOR, event.target.value);
});

// The buttons that post nothing.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[type=button]");
  if (button?.matches("[data-print]")) print();
  if (button?.matches("[data-tick-due]")) {
    for (const box of button.form.querySelectorAll("[data-due]")) box.checked = true;
  }
  if (button?.matches("[data-next-flute]")) {
    const field = button.form.elements.wear;
    field.value = `${field.value.trim()} `.trimStart();
    field.focus();
    field.setSelectionRange(field.value.length, field.value.length);
  }
});

document.addEventListener("click", (event) => {
  // A glove bounces, and its second tap would land on whatever the first has brought up.
  if (event.detail > 1 && event.target.closest("a, button")) return event.preventDefault();
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // Cancel keeps what was typed.
  if (link.matches(".question a")) link.closest(".question").remove();
  else go(link.href);
});

// A tablet that wakes shows what it last saw.
document.addEventListener("visibilitychange", () => document.hidden || refresh());

// Browsers have service workers only over HTTPS and on localhost. Before signing in the script is refused.
navigator.serviceWorker?.register("/worker.js").catch(() => {});

rememberList();
localize(document);
fillPart(document);
setTimeout(keepRefreshing, REFRESH_MS);
