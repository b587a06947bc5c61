// Every view works without this. It adds live search, progress, select-all and keys.
"use strict";

let pending;

// Fetches a view again, and replaces the element that has this id.
async function refresh(address, id) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  try {
    const reply = await fetch(address, { signal, headers: { "X-Refresh": "1" } });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    document.getElementById(id).replaceWith(page.getElementById(id));
    poll();
  } catch {
    if (!signal.aborted) location.assign(address);
  }
}

function poll() {
  const waiting = document.querySelector("[data-poll]");
  if (waiting) setTimeout(() => refresh(location.href, waiting.id), 500);
}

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

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else control.click();
});

poll();
