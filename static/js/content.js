// The switch between formatted and raw content, which the browser remembers.

const switches = document.querySelectorAll("[data-raw-switch]");

function showRaw(raw) {
  document.documentElement.classList.toggle("show-raw", raw);
  for (const button of switches) button.setAttribute("aria-pressed", raw);
  localStorage.setItem("raw", raw);
}

showRaw(localStorage.getItem("raw") === "true");
for (const button of switches) button.addEventListener("click", () => showRaw(button.ariaPressed !== "true"));
