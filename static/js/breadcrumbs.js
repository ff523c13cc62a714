// A breadcrumb leads back to a list as it was left in this tab: with its search, filters, order and page.

const SCOPE = ["range", "from", "to", "env"];

sessionStorage.setItem(`query ${location.pathname}`, location.search);

for (const link of document.querySelectorAll(".breadcrumbs a")) {
  const left = new URLSearchParams(sessionStorage.getItem(`query ${link.pathname}`) ?? "");
  const hasOwnQuery = [...new URLSearchParams(link.search).keys()].some((name) => !SCOPE.includes(name));
  const wasNarrowed = [...left.keys()].some((name) => !SCOPE.includes(name));
  if (wasNarrowed && !hasOwnQuery) link.search = left;
}
