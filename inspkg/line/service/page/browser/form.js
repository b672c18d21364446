// Asks who and why. Each answer is one tap on a usual answer, or typed text.

import { byId, element, fill, show } from "./screens.js";

const QUESTIONS = ["who", "why-rollback", "why-changeover"];
const NAMES_KEY = "inspkg-names";
const MOST_NAMES = 6;
let asked = [];

/**
 * Shows the form with no answers, because the last person's name must not be recorded by mistake.
 * `why` is the id of the second question, if there is one. `then` gets the name and the reason.
 */
export function ask({ why, confirm, hasPreview = false, notices = [] }, then) {
  asked = why ? ["who", why] : ["who"];
  const button = (name) => element("button", { value: name }, name);
  fill("who-choices", ...recentNames().map(button));
  for (const question of QUESTIONS) {
    byId(question).closest("fieldset").hidden = !asked.includes(question);
    byId(question).value = "";
    choose(question, null);
  }
  byId("preview").hidden = !hasPreview;
  fill("form-notices", ...notices);
  fill("confirm", confirm);
  byId("confirm").onclick = () => {
    byId("confirm").disabled = true;
    const [name, reason] = asked.map(answerTo);
    remember(name);
    then(name, reason);
  };
  show("form");
}

function answerTo(question) {
  const chosen = byId(`${question}-choices`).querySelector("[aria-pressed=true]");
  return (chosen ?? byId(question)).value.trim();
}

function choose(question, chosen) {
  for (const button of byId(`${question}-choices`).children) {
    button.setAttribute("aria-pressed", button === chosen);
  }
  byId(question).classList.toggle("unused", Boolean(chosen));
  byId("confirm").disabled = !asked.every((each) => /[\p{L}\p{N}]/u.test(answerTo(each)));
}

// A browser may forbid its storage. That must not stop a rollback.
function recentNames() {
  try {
    return JSON.parse(localStorage.getItem(NAMES_KEY)) ?? [];
  } catch {
    return [];
  }
}

function remember(name) {
  const names = [...new Set([name, ...recentNames()])].slice(0, MOST_NAMES);
  try {
    localStorage.setItem(NAMES_KEY, JSON.stringify(names));
  } catch {
    // The name must then be typed again.
  }
}

for (const question of QUESTIONS) {
  byId(`${question}-choices`).onclick = ({ target }) => {
    if (target.matches("button")) choose(question, target);
  };
  byId(question).oninput = byId(question).onfocus = () => choose(question, null);
  // Enter closes the touch keyboard, unless it only ends a Korean or Japanese word.
  byId(question).onkeydown = ({ key, isComposing, target }) => {
    if (key === "Enter" && !isComposing) target.blur();
  };
}
