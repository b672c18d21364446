// Shows what runs, whether the station is ready, the counts and the warnings.

import { byId, fill, notice } from "./screens.js";
import { number, say, time } from "./words.js";

const TITLE_SIZES = ["2.6rem", "2.2rem", "1.8rem", "1.5rem", "1.1rem"];

export function showLost() {
  document.body.dataset.state = "lost";
  fill("state", say("lost"));
  fill("notices", notice("danger", say("whyLost")));
}

export function showState(state) {
  const { status } = state;
  const product = runningProduct(status);
  const { since, decisions } = status.counts;
  const last = status.last;
  fill("site", status.site);
  fill("product", product?.inspection ?? (namesOf(status.active) || say("noProduct")));
  fill("version", product && say("version", product));
  fitTitle();
  fill("since", say("since", { time: time(since) }));
  for (const [decision, count] of Object.entries(decisions)) {
    fill(`count-${decision}`, number(count));
  }
  fill("last", last && say("last", { decision: last.decision, time: time(last.time) }));
  fill("waiting", number(state.waiting));
  byId("open-review").classList.toggle("calls", state.waiting > 0);
  fill("notices", ...stationNotices(status, product), ...lossNotices(state));
  // A revoked version still inspects, but from a distance it must not look as if all is well.
  const isRevoked = status.ready && product?.revoked;
  fill("state", say(isRevoked ? "isRevoked" : status.ready ? "ready" : "notReady"));
  document.body.dataset.state = isRevoked ? "revoked" : status.state;
}

/** Says why a service is not ready. */
export function whyNotReady({ state, sha256, why }) {
  if (state === "loading") return notice("warning", say("whyLoading"));
  if (state === "nothing-runs") return notice("danger", say("whyIdle"));
  return notice("danger", say(sha256 ? "whyInput" : "whyPackage"), why);
}

/** A package that cannot be loaded is still the one that the station has chosen. */
function runningProduct({ active, sha256, rollback }) {
  const loaded = active.find((product) => product.sha256 === sha256);
  return loaded ?? (active.length === 1 ? active[0] : rollback.undoes);
}

/** The header never grows, because that would move the buttons. */
function fitTitle() {
  const title = byId("product").parentElement;
  const wanted = `${title.textContent} ${innerWidth} ${innerHeight}`;
  if (title.dataset.fitted === wanted) return;
  title.dataset.fitted = wanted;
  for (const size of TITLE_SIZES) {
    title.style.fontSize = size;
    if (byId("running").offsetHeight <= byId("state").offsetHeight) return;
  }
}

function namesOf(products) {
  return products.map((product) => product.inspection).join(", ");
}

function* stationNotices(status, product) {
  if (!status.ready) yield whyNotReady(status);
  if (product?.revoked) yield notice("danger", say("revoked"), ...status.warnings);
  else if (status.warnings.length) yield notice("warning", say("warning"), ...status.warnings);
  if (status.ready && status.last?.decision === "ERROR") {
    yield notice("warning", say("lastError"), status.last.error);
  }
}

function* lossNotices({ losses, review_fault, too_large }) {
  const lost = (key, count) => say(key, { count: number(count), time: time(losses.since) });
  if (losses?.not_kept) yield notice("warning", lost("notKept", losses.not_kept));
  if (losses?.deleted) yield notice("info", lost("deleted", losses.deleted));
  if (review_fault) yield notice("info", say("warning"), review_fault);
  if (too_large) yield notice("info", say("tooLarge", { count: number(too_large) }));
}
