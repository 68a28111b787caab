/* global document, DOMParser, location, setTimeout */
// Keeps the element #live as the server would now give it. Forms stand outside it, so nothing that was typed is lost.
const live = document.getElementById("live");
const pause = 2000;

async function refresh() {
  const response = await fetch(live.dataset.source ?? location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  live.classList.toggle("stale", !fresh);
  if (fresh && fresh.innerHTML !== live.innerHTML) {
    const focused = live.contains(document.activeElement) && document.activeElement.href;
    live.replaceChildren(...fresh.childNodes);
    [...live.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh().catch(() => live.classList.add("stale"));
  setTimeout(keepRefreshing, pause);
}

if (live) setTimeout(keepRefreshing, pause);
