/* global document, DOMParser, location, setTimeout */

// Keeps the element #live up to date, by fetching the page again and replacing that element's content. Forms are
// outside #live, so nothing that a person has typed is lost. Every page also works without this script.
const live = document.getElementById("live");
const refreshIntervalMs = 2000;

async function refresh() {
  const response = await fetch(live.dataset.source ?? location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  // An error page and the sign-in page have no #live. The class "stale" tells the person to reload.
  live.classList.toggle("stale", !fresh);
  if (fresh && fresh.innerHTML !== live.innerHTML) {
    replaceKeepingFocus(fresh.childNodes);
  }
}

// Replacing a focused link would send a keyboard user back to the top, so the focus moves to the link's new copy.
function replaceKeepingFocus(nodes) {
  const focusedHref = live.contains(document.activeElement) && document.activeElement.href;
  live.replaceChildren(...nodes);
  const links = [...live.querySelectorAll("a")];
  links.find((link) => link.href === focusedHref)?.focus();
}

async function keepRefreshing() {
  if (!document.hidden) {
    await refresh().catch(() => live.classList.add("stale"));
  }
  setTimeout(keepRefreshing, refreshIntervalMs);
}

if (live) {
  setTimeout(keepRefreshing, refreshIntervalMs);
}
