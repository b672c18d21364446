// Shows the waiting REVIEW parts one by one. A part is only replaced after a tap.

import { ask } from "./form.js";
import { byId, element, fill, ignoreSecondTap, isShown } from "./screens.js";
import { get, post } from "./service.js";
import { openViewer, showPart } from "./viewer.js";
import { number, say, time } from "./words.js";

let judge;
let turn = {};
let waiting = 0;
let seenViews = new Set();
let isBusy = false;
let problem;

export function openReview(state) {
  waiting = state.waiting;
  ask({ confirm: say("continue") }, (name) => {
    judge = name;
    turn = {};
    openViewer("review", (view) => {
      seenViews.add(view);
      showChoices();
    });
    showPart(null, "");
    act();
  });
}

export function updateReview(state) {
  waiting = state.waiting;
  if (!isShown("viewer") || byId("viewer").dataset.source !== "review") return;
  if (waiting && !turn.waiting) act();
  showChoices();
}

/** Sends a request, if there is one, and then shows the part that `next` chooses. */
async function act(request, next = {}) {
  if (isBusy) return;
  isBusy = true;
  problem = null;
  showChoices();
  const noteProblem = (error) => {
    problem = say(error.type === "AlreadyJudged" ? error.type : "notSaved");
  };
  if (request) await post(...request).catch(noteProblem);
  try {
    turn = await get("review", problem ? { first: turn.waiting?.id ?? "" } : next);
    seenViews = new Set();
    // The operator may have gone on to an NG picture in the meantime.
    if (byId("viewer").dataset.source === "review") await showPart(turn.waiting, say("noReview"));
    ignoreSecondTap();
  } catch (error) {
    if (request) noteProblem(error);
  }
  isBusy = false;
  showChoices();
}

function showChoices() {
  const views = turn.waiting?.views ?? [];
  const hasSeenAll = views.every(({ decision }, view) => decision === "OK" || seenViews.has(view));
  const canJudge = !isBusy && seenViews.size > 0;
  byId("good").disabled = !(canJudge && hasSeenAll);
  byId("defective").disabled = !canJudge;
  byId("undo").disabled = isBusy || !turn.judged;
  fill("last-verdict", turn.judged && lastVerdict(turn));
  const hint = canJudge && !hasSeenAll ? say("seeAllViews") : say("question", { name: judge });
  fill(
    "review-hint",
    element("b", { className: problem ? "problem" : "" }, problem ?? (turn.waiting && hint)),
    element("span", {}, say("waiting", { count: number(waiting) })),
  );
}

function lastVerdict({ judged, verdict }) {
  return [say(verdict.label), judged.name ?? time(judged.views[0].time), verdict.by].join(" · ");
}

for (const label of ["good", "defective"]) {
  byId(label).onclick = () => {
    const { id } = turn.waiting;
    act(["review/judge", { id, label, by: judge }], { after: id });
  };
}
byId("skip").onclick = () => act(null, { after: turn.waiting.id });
byId("undo").onclick = () => {
  const { id } = turn.judged;
  act(["review/undo", { id }], { first: id });
};
