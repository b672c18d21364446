// Asks the service for its state, again and again. Only a fresh answer can show READY.

import { keepGalleryFresh } from "./gallery.js";
import { showLost, showState } from "./home.js";
import { openReview, updateReview } from "./review.js";
import { byId, pause } from "./screens.js";
import { get } from "./service.js";
import { closeOutdatedResult, openChangeover, openRollback } from "./switching.js";

const POLL_MS = 500;
const SILENCE_MS = 2000;
let state;
let silenceTimer;

async function keepStateFresh() {
  for (;;) {
    try {
      const askedAt = performance.now();
      state = await get("state");
      // A late answer may describe the past.
      if (performance.now() - askedAt > SILENCE_MS) continue;
      showState(state);
      closeOutdatedResult(state, askedAt);
      updateReview(state);
      clearTimeout(silenceTimer);
      silenceTimer = setTimeout(showLost, SILENCE_MS);
    } catch {
      showLost();
    }
    await pause(POLL_MS);
  }
}

byId("open-rollback").onclick = () => openRollback(state);
byId("open-changeover").onclick = () => openChangeover(state);
byId("open-review").onclick = () => openReview(state);
for (const button of document.querySelectorAll("footer button")) {
  button.onclick = () => location.replace(`/?language=${button.lang}`);
}
// A browser stops the timers of a page that is not seen, and later shows that page as it was.
document.addEventListener("visibilitychange", showLost);
// A glove often presses for a long time.
document.addEventListener("contextmenu", (event) => {
  if (event.target.closest("button, svg")) event.preventDefault();
});

keepStateFresh();
keepGalleryFresh();
