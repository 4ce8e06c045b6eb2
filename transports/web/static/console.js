// The pages work without this script. It adds copy buttons, and keeps some parts of a page up to date.
"use strict";

for (const block of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  const text = block.textContent.trim();
  const button = Object.assign(document.createElement("button"), { className: "quiet small copy", textContent: "Copy" });
  button.onclick = async () => {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  block.prepend(button);
}

// To update a live region, the script fetches the page again and takes the region from it. So only the server renders it.
const live = document.querySelector("[data-live]");

async function refresh() {
  try {
    if (document.hidden || live.contains(document.activeElement) || !getSelection().isCollapsed) return;
    const reply = await fetch(location.href);
    if (reply.status === 404) location.reload(); // the inbox has closed
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("[data-live]");
    if (fresh && fresh.innerHTML !== live.innerHTML) live.replaceChildren(...fresh.childNodes);
  } catch {
    // The cloud may be restarting.
  } finally {
    setTimeout(refresh, 1000);
  }
}
if (live) setTimeout(refresh, 250);

const ticker = document.querySelector("[data-events]");
let events;

function showChange({ data }) {
  const change = JSON.parse(data);
  const item = document.importNode(ticker.querySelector("template").content.firstElementChild, true);
  const link = item.querySelector("a");
  link.search = new URLSearchParams({ url: change.url });
  link.textContent = change.url.replace(/^https?:\/\//, "");
  item.querySelector("small").textContent = "at " + new Date(change.time).toLocaleTimeString();
  ticker.querySelector("p")?.remove();
  const list = ticker.querySelector("ol");
  if (list.contains(document.activeElement)) return; // a new item would move the link that has the focus
  list.prepend(item);
  list.children[ticker.dataset.length]?.remove();
}

// A browser allows only six connections to a host, so a hidden tab closes its event stream.
function follow() {
  events?.close();
  if (document.hidden) return;
  const since = ticker.dataset.since;
  delete ticker.dataset.since;
  events = new EventSource(ticker.dataset.events + (since ? "?since=" + since : ""));
  events.onmessage = showChange;
}
if (ticker) {
  document.addEventListener("visibilitychange", follow);
  follow();
}
