// Clicking a value, or selecting words, asks for their trail: in a run's result, or in any answer of a conversation.

const MAX_SELECTION = 200;
const form = document.getElementById("trail-form");
const TRACEABLE = form ? "#result-text" : "[data-trail]";
let timer, traced;

function trace(text, value) {
  traced = value;
  if (!form) return htmx.ajax("GET", text.dataset.trail, { source: text, target: text.nextElementSibling, values: { value } });
  form.elements.value.value = value;
  form.requestSubmit();
}

function traceSelection() {
  const selection = getSelection();
  const value = String(selection).trim();
  const text = selection.anchorNode?.parentElement?.closest(TRACEABLE) ?? selection.anchorNode?.closest?.(TRACEABLE);
  if (text?.contains(selection.focusNode) && value && value.length <= MAX_SELECTION && value !== traced) trace(text, value);
}

// Touch and keyboard selections end with no event of their own, so wait for the selection to rest.
document.addEventListener("selectionchange", () => {
  clearTimeout(timer);
  timer = setTimeout(traceSelection, 350);
});
document.addEventListener("click", ({ target }) => {
  const text = target.closest(TRACEABLE);
  if (text && target.matches("mark, .value") && !String(getSelection())) trace(text, target.textContent);
  if (target.closest("[data-close-trail]")) {
    target.closest(".trail").parentElement.replaceChildren();
    form?.reset();
    traced = undefined;
  }
});
