// Nothing that a person typed or clicked is lost, or sent twice. It holds for every form that posts.

const TYPED = "textarea, input:is(:not([type]), [type=text], [type=url], [type=email], [type=number])";
const CHOSEN = "select, input:is([type=checkbox], [type=radio], [type=datetime-local])";
// Fields for secrets say so in this way.
const PRIVATE = "[autocomplete=off]";
const AFTER_TOUCH_MS = 1500;
// A download or a stopped request never leaves the page, so a wait for the next page must end by itself.
const LEAVING_MS = 15_000;

// Absent from the login page and from error pages, which a form reaches without having been saved.
const user = document.querySelector("[data-user]")?.dataset.user;
const sentAt = new WeakMap();
let busyUntil = 0;

const posts = (form) => form?.getAttribute("method") === "post";
const hasTick = (field) => field.type === "checkbox" || field.type === "radio";
const nameOf = (field) => (hasTick(field) ? `${field.name}=${field.value}` : field.name);

function keyOf(form) {
  const ids = [...form.querySelectorAll("input[type=hidden]:not([name=csrfmiddlewaretoken], [name=next])")];
  const target = form.dataset.draft ?? form.getAttribute("action")?.split("?")[0] ?? location.search;
  return JSON.stringify([user, location.pathname, target, ...ids.map((field) => field.value)]);
}

// A lone choice, such as a role, would pass for a saved one if it came back.
function draftFields(form) {
  if (!user || !posts(form) || !form.querySelector(`:is(${TYPED}):not(${PRIVATE})`)) return [];
  return [...form.querySelectorAll(`:is(${TYPED}, ${CHOSEN}):not(${PRIVATE})`)];
}

function isEdited(field) {
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((one) => one.defaultSelected), 0);
  return hasTick(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

function keepDraft({ target: { form } }) {
  if (!draftFields(form).length) return;
  const edits = draftFields(form).filter(isEdited).map((field) => [nameOf(field), hasTick(field) ? field.checked : field.value]);
  if (edits.length) sessionStorage.setItem(keyOf(form), JSON.stringify(edits));
  else sessionStorage.removeItem(keyOf(form));
}

function restoreDraft(form) {
  const draft = new Map(JSON.parse(sessionStorage.getItem(keyOf(form))));
  const fields = draftFields(form).filter((field) => draft.has(nameOf(field)));
  for (const field of fields) field[hasTick(field) ? "checked" : "value"] = draft.get(nameOf(field));
  if (!fields.some(isEdited)) return;
  for (const field of fields) field.dispatchEvent(new Event("input", { bubbles: true }));
  form.closest("details")?.setAttribute("open", "");
  document.getElementById("restored").hidden = false;
}

// The page that follows a form shows whether it was taken.
const wasTaken = user && performance.getEntriesByType("navigation")[0].type === "navigate" && !document.querySelector("[data-refusal]");
if (wasTaken) sessionStorage.removeItem(sessionStorage.getItem("sent"));
sessionStorage.removeItem("sent");

function stayBusy(milliseconds) {
  busyUntil = Math.max(busyUntil, performance.now() + milliseconds);
}

document.addEventListener("input", keepDraft);
document.addEventListener("htmx:load", ({ target }) => [target, ...target.querySelectorAll("form")].filter(posts).forEach(restoreDraft));
document.getElementById("discard-drafts")?.addEventListener("click", () => {
  for (const form of document.forms) sessionStorage.removeItem(keyOf(form));
  location.reload();
});

// On the window, so that a question which was answered with no has already cancelled it.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !posts(form)) return;
  if (performance.now() - sentAt.get(form) < LEAVING_MS) return event.preventDefault();
  sentAt.set(form, performance.now());
  sessionStorage.setItem("sent", keyOf(form));
  stayBusy(LEAVING_MS);
});
addEventListener("pagehide", () => [...document.forms].forEach((form) => sentAt.delete(form)));

// A reload would cancel a click that is under way. Whatever polls asks for it again.
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => stayBusy(AFTER_TOUCH_MS));
addEventListener("beforeunload", () => stayBusy(LEAVING_MS));
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const isBusy = performance.now() < busyUntil || document.querySelector(".menu[open]");
  if (isBusy && event.detail.xhr.getResponseHeader("HX-Refresh")) event.preventDefault();
});
