// Behaviour that every page shares. Markup opts in with data attributes, since inline scripts are not allowed.

const root = document.documentElement;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
let toastTimer;

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 3000);
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // The Clipboard API is absent over plain HTTP, which is common on an internal network.
  const area = Object.assign(document.createElement("textarea"), { value: text, className: "sr-only" });
  document.activeElement.after(area);
  area.select();
  document.execCommand("copy");
  area.remove();
}

function showNavigation(open) {
  root.classList.toggle("nav-open", open);
  document.querySelector("[data-nav-toggle]")?.setAttribute("aria-expanded", open);
  if (open) document.querySelector("#sidebar summary").focus();
}

function moveBetweenRows(step) {
  const links = [...document.querySelectorAll(".row-link")].filter((link) => link.offsetParent);
  links[Math.max(links.indexOf(document.activeElement) + step, 0)]?.focus();
}

on("click", "[data-theme-toggle]", () => {
  const system = systemDark.matches ? "dark" : "light";
  const next = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (next === system) {
    delete root.dataset.theme;
    localStorage.removeItem("theme");
  } else {
    root.dataset.theme = next;
    localStorage.setItem("theme", next);
  }
  document.dispatchEvent(new Event("themechange"));
});
systemDark.addEventListener("change", () => document.dispatchEvent(new Event("themechange")));

on("click", "[data-copy], [data-copy-from]", async ({ dataset }) => {
  await copy(dataset.copy ?? document.querySelector(dataset.copyFrom).textContent);
  toast("Copied");
});
on("click", "[data-print]", () => print());
on("change", "form[data-autosubmit]", (form, { target }) => target.closest(".menu-form") || form.requestSubmit());
on("submit", "form", (form, event) => {
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
on("click", "tr:has(.row-link)", (row, event) => {
  if (event.target.closest("a, button, input, select, label, summary") || String(getSelection())) return;
  const link = row.querySelector(".row-link");
  if (event.ctrlKey || event.metaKey) open(link.href);
  else link.click();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  if (target.closest("[data-nav-toggle]")) showNavigation(!root.classList.contains("nav-open"));
  else if (!target.closest("#sidebar")) showNavigation(false);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    showNavigation(false);
    for (const menu of document.querySelectorAll(".menu[open]")) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    document.getElementById("finder")?.focus();
  }
  if (event.key === "j" || event.key === "k") moveBetweenRows(event.key === "j" ? 1 : -1);
});

// After Back, a browser refills a form as it was left, while the page shows what the address asks for.
addEventListener("pageshow", ({ persisted }) => {
  for (const form of document.querySelectorAll("form[data-autosubmit]:not([method=post]), form.filters")) {
    form.setAttribute("autocomplete", "off");
    if (persisted) form.reset();
  }
});

// On a phone, the chosen tab may lie beyond the edge.
for (const tab of document.querySelectorAll(".tabs > [aria-current]")) {
  tab.parentElement.scrollLeft = tab.getBoundingClientRect().right - tab.parentElement.getBoundingClientRect().right + 40;
}

document.addEventListener("htmx:sendError", () => toast("The server cannot be reached."));
document.addEventListener("htmx:responseError", ({ detail }) => toast(`The server answered ${detail.xhr.status}.`));
// An expired session answers with the login page, which must not be swapped into a corner of this one.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname === "/login") {
    detail.shouldSwap = false;
    location.reload();
  }
});
