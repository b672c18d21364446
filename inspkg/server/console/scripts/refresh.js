// Keeps a page up to date. It replaces only the parts marked data-live, so that the focus, the
// scroll position and typed text stay.

const stale = document.getElementById("stale");
const seconds = (page) => Number(page.querySelector("[data-refresh]").dataset.refresh);

function replace(part, fresh) {
  if (!fresh || part.innerHTML === fresh.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  part.replaceChildren(...fresh.childNodes);
  [...part.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  let pause = seconds(document);
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(60_000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // The server's own failure page says what is wrong. A proxy's error page would end the refreshing.
    if (page.getElementById("failure")) return location.reload();
    pause = seconds(page);
    for (const part of document.querySelectorAll("[data-live]")) replace(part, page.getElementById(part.id));
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, 1000 * pause);
}

setTimeout(refresh, 1000 * seconds(document));
