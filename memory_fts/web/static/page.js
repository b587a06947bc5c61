// Every view works without this script. It adds live search, progress, select-all and keys.
"use strict";

let pending;

// Fetches a view again, and replaces the element that has this id.
async function refresh(address, id) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  try {
    const reply = await fetch(address, { signal, headers: { "X-Refresh": "1" } });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    // A progress box disappears when its work is done, and then the results are out of date.
    const fresh = page.getElementById(id) ?? page.getElementById("results");
    document.getElementById(fresh.id).replaceWith(fresh);
    markCard();
    poll();
  } catch {
    if (!signal.aborted) location.assign(address);
  }
}

function poll() {
  const waiting = document.querySelector("[data-poll]");
  if (waiting) setTimeout(() => refresh(location.href, waiting.id), 500);
}

// The next view often loads between the two halves of a double click. The second half would then
// press whatever has taken the button's place, such as the same button of the next card.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button, a")) event.preventDefault();
});

let typing;
let shown = location.search;

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of target.form.querySelectorAll("input[type=checkbox]")) box.checked = target.checked;
  }
  const form = target.closest("form[data-live]");
  if (!form) return;
  const address = new URL(form.getAttribute("action"), location.href);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  // A search is one step of the history, however many letters it took.
  history[typing === target ? "replaceState" : "pushState"](null, "", address);
  shown = address.search;
  typing = target.matches("select") ? null : target;
  refresh(address, "results");
});

// A jump within the view, as by the skip link, changes only the hash and needs no new list.
addEventListener("popstate", () => location.search === shown || location.reload());

// Marks the card that keys act on: the one with the focus if it is in view, or else the first in view.
function markCard() {
  const cards = [...document.querySelectorAll("[data-card]")];
  const inView = cards.filter((card) => {
    const { top, bottom, height } = card.getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
  });
  const marked = inView.find((card) => card.contains(document.activeElement)) ?? inView[0];
  for (const card of cards) card.classList.toggle("keyed", card === marked);
  return marked;
}

for (const name of ["load", "scroll", "resize", "focusin"]) addEventListener(name, markCard);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  // Only Shift makes a capital here, since Caps Lock would swap a key's two meanings.
  const key = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const keyed = `[data-key="${CSS.escape(key)}"]`;
  const control = markCard()?.querySelector(keyed) ?? document.querySelector(`${keyed}:not([data-card] *)`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else control.click();
});

markCard();
poll();
