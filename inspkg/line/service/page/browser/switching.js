// Takes an operator through a rollback or a changeover, and says what came of it.

import { ask } from "./form.js";
import { whyNotReady } from "./home.js";
import { byId, element, fill, isShown, notice, show, showMessage } from "./screens.js";
import { Refusal, post } from "./service.js";
import { advice, number, release, say } from "./words.js";

const SWITCH_SECONDS = 150; // The service waits for the station's lock, and then for the self-test.
let lastSuccess;

export function openRollback({ status, seen }) {
  const { possible, undoes, to, warning, refusal, why_not } = status.rollback;
  if (!possible) {
    showMessage(notice("warning", say("noRollback")), notice("info", advice(refusal), why_not));
    return;
  }
  preview([undoes], to);
  const form = {
    why: "why-rollback",
    confirm: say("confirmRollback"),
    hasPreview: true,
    notices: [warning && notice("warning", say("sameDecisions"), warning)],
  };
  const starting = to?.sha256 ?? null;
  ask(form, (by, reason) => carryOut("rollback", { seen, starting, by, reason }));
}

export function openChangeover(state) {
  const { installed } = state.status;
  if (!installed.length) {
    showMessage(notice("warning", say("noProducts")), notice("info", say("askToInstall")));
    return;
  }
  const button = (product) =>
    element("button", { onclick: () => askForChangeover(state, product) }, ...title(product));
  byId("product-list").replaceChildren(...installed.map(button));
  show("products");
}

/** "This runs now" must not stay on the screen after the next switch. */
export function closeOutdatedResult({ status }, askedAt) {
  const isOpen = isShown("message") && lastSuccess?.notice.isConnected;
  if (isOpen && askedAt > lastSuccess.at && status.sha256 !== lastSuccess.sha256) show("home");
}

function askForChangeover({ status, seen }, product) {
  const older = status.active.filter((each) => each.inspection === product.inspection);
  preview(older.length ? older : status.active, product);
  const form = { why: "why-changeover", confirm: say("confirmChangeover"), hasPreview: true };
  const starting = product.sha256;
  ask(form, (by, reason) => carryOut("changeover", { seen, starting, by, reason }));
}

function preview(stopping, starting) {
  for (const [id, products] of [["stops", stopping], ["starts", [starting]]]) {
    const lines = products.filter(Boolean).map(described);
    fill(id, ...(lines.length ? lines : [say("nothing")]));
  }
}

function title(product) {
  return [element("b", {}, product.inspection), " ", element("span", {}, say("version", product))];
}

function described(product) {
  const thresholds = Object.entries(product.thresholds ?? {});
  const text = thresholds.map(([name, value]) => `${name}=${number(value)}`).join("  ");
  return element("p", {}, ...title(product), element("small", {}, text));
}

async function carryOut(kind, request) {
  showMessage(notice("info", say("switching")));
  byId("close-message").hidden = true;
  try {
    showSwitched(kind, await post(kind, request, SWITCH_SECONDS));
  } catch (error) {
    if (error instanceof Refusal) {
      const why = notice("info", advice(error.type), error.message);
      showMessage(notice("danger", say("notSwitched")), why);
    } else {
      showMessage(notice("danger", say("unknownOutcome")), notice("info", say("checkWhatRuns")));
    }
  }
}

function showSwitched(kind, switched) {
  if (!switched.ready) {
    showMessage(notice("danger", say("switchedNotReady")), whyNotReady(switched));
    return;
  }
  const isRollback = kind === "rollback";
  const runs = notice("done", say("runsNow", { release: release(switched) }));
  lastSuccess = { notice: runs, sha256: switched.sha256, at: performance.now() };
  const headline = notice("done", say(isRollback ? "rolledBack" : "changedOver"));
  showMessage(headline, runs, isRollback && notice("info", say("tellEngineer")));
}
