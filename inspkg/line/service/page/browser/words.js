// Puts values into the translated sentences of sentences.html.

const sentences = JSON.parse(document.getElementById("sentences").textContent);
const language = document.documentElement.lang;

export function say(key, values = {}) {
  return sentences[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** Returns what an operator must know about an error of this type. */
export function advice(errorType) {
  return say(errorType in sentences ? errorType : "callEngineer");
}

export function release({ inspection, version }) {
  return say("release", { product: inspection, version });
}

export function number(value) {
  return value.toLocaleString(language, { maximumFractionDigits: 4 });
}

/** Returns a time, with its day unless that is today. */
export function time(text) {
  const moment = new Date(text);
  const isToday = moment.toDateString() === new Date().toDateString();
  const dateStyle = isToday ? undefined : "medium";
  return moment.toLocaleString(language, { dateStyle, timeStyle: "medium", hourCycle: "h23" });
}
