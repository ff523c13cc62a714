// Moving through a conversation's steps by keyboard. The page opens at the step where the fault began.

const lines = [...document.querySelectorAll(".line")];

function show(line) {
  line?.focus({ preventScroll: true });
  line?.scrollIntoView({ block: line.offsetHeight > innerHeight * 0.8 ? "start" : "center" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return;
  const line = event.target.closest(".line");
  if (event.key === "j" || event.key === "k") show(lines[Math.max(lines.indexOf(line) + (event.key === "j" ? 1 : -1), 0)]);
  if (event.key === "Enter" && event.target === line) line.querySelector(":scope > details > summary")?.click();
  if (event.key === "x" && !event.repeat) line?.querySelector(".choose")?.click();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-suspect]");
  const line = link && document.getElementById(link.hash.slice(1));
  if (!line) return;
  event.preventDefault();
  show(line);
});

// On a narrow screen the findings lie above the chat, and must not be scrolled away.
const isFresh = !location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate";
const first = document.querySelector("[data-first-suspect]");
if (isFresh && first && matchMedia("(min-width: 1101px)").matches && first.getBoundingClientRect().bottom > innerHeight) show(first);
