// Sends each form that signs, with this browser's secret, and shows the progress of its job.

const POLL_MS = 150;

// The console's link brings the secret. Only pages of this origin can read the storage, and no
// later link can replace the secret.
const consoleId = document.querySelector("[data-console]").dataset.console;
if (location.hash.startsWith("#secret=")) {
  if (!localStorage.getItem(consoleId)) {
    localStorage.clear();
    localStorage.setItem(consoleId, location.hash.slice("#secret=".length));
  }
  history.replaceState(null, "", location.pathname + location.search);
}
const secret = localStorage.getItem(consoleId);
document.getElementById("cannot-sign").hidden = Boolean(secret);
for (const fields of document.querySelectorAll(".signs fieldset")) fields.disabled = !secret;

// The notes of the last action appear on the page that it opened.
for (const text of JSON.parse(sessionStorage.getItem("notes") ?? "[]").filter(Boolean)) {
  const note = Object.assign(document.createElement("p"), { className: "notice pending", textContent: text });
  document.getElementById("notes").append(note);
}
sessionStorage.removeItem("notes");

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The console does not answer. Start it again, and look in the history for what was done.");
  });
  const answer = await response.json();
  if (answer.error) throw new Error(`${answer.error} ${answer.next_step ?? ""}`);
  return answer;
}

async function follow(job, form) {
  const bar = form.querySelector("progress");
  for (;;) {
    const answer = await ask(job);
    if ("page" in answer) return answer;
    form.querySelector(".step").textContent = answer.total ? `${answer.title}: ${answer.done} of ${answer.total}` : "Working";
    if (answer.total) Object.assign(bar, { max: answer.total, value: answer.done });
    else bar.removeAttribute("value");
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".signs")) return;
  event.preventDefault();
  const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form));
  const [fields, working, failure] = ["fieldset", ".working", ".failure"].map((part) => form.querySelector(part));
  fields.disabled = true;
  working.hidden = false;
  failure.hidden = true;
  try {
    const headers = { "X-Signing-Secret": secret };
    const { job } = await ask(url, { method: "POST", body, headers });
    const { page, notes } = await follow(job, form);
    sessionStorage.setItem("notes", JSON.stringify(notes));
    history.scrollRestoration = "manual"; // The notes are at the top of the page.
    location.assign(page || location.href);
  } catch (error) {
    failure.textContent = error.message;
    failure.hidden = false;
    failure.scrollIntoView({ block: "nearest" });
    fields.disabled = false;
    working.hidden = true;
  }
});

// Enter in a text field must not sign. A form may have two buttons, such as Approve and Decline.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".signs:not(#unlock) input")) event.preventDefault();
});

// A dry run is only for the choices that it was made with.
document.getElementById("choices")?.addEventListener("input", () => document.getElementById("dry-run")?.remove());
