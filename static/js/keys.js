// `data-key="g"` makes that key press a link or button, or focus a field.

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (field?.dataset.key && event.key === "Escape") field.blur();
  // Many keyboards need Alt for a bracket.
  const modified = event.metaKey || ((event.ctrlKey || event.altKey) && /\w/.test(event.key));
  if (field || modified || event.repeat) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});
