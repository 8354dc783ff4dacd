// Progressive enhancement: every page works without this script.
"use strict";

const localTime = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.title = time.textContent;
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

async function replaceElement(response, id) {
  const replacement = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
  if (!replacement) return false;
  showLocalTimes(replacement);
  document.getElementById(id).replaceChildren(...replacement.childNodes);
  return true;
}

// With one file field on the page, a file dropped anywhere goes to it.
function enableFileDrop() {
  const inputs = document.querySelectorAll("input[type=file]");
  if (inputs.length !== 1) return;
  const field = inputs[0].closest(".field");
  field.querySelector("small")?.prepend("Choose a file, or drop it on this page. ");
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    field.classList.add("dragging");
  });
  document.addEventListener("dragleave", () => field.classList.remove("dragging"));
  document.addEventListener("drop", (event) => {
    field.classList.remove("dragging");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    inputs[0].files = event.dataTransfer.files;
    inputs[0].dispatchEvent(new Event("input", { bubbles: true }));
  });
}

// Checking without a page load keeps the chosen file in the form, ready to submit.
function enableInlineCheck() {
  const form = document.querySelector("button[value=check]")?.form;
  if (!form) return;
  const outcome = document.getElementById("outcome");
  let controller;
  // A result is about the file that was checked, so another file clears it and cancels a check in progress.
  function clearOutcome() {
    controller?.abort();
    controller = new AbortController();
    outcome.replaceChildren();
  }
  form.querySelector("input[type=file]").addEventListener("input", clearOutcome);
  let isLoggedOut = false;
  form.addEventListener("submit", async (event) => {
    if (event.submitter?.value !== "check" || isLoggedOut) return;
    event.preventDefault();
    clearOutcome();
    const request = { method: "POST", body: new FormData(form, event.submitter), signal: controller.signal };
    const response = await fetch(form.getAttribute("action"), request).catch(() => null);
    isLoggedOut = response?.status === 401;
    if (isLoggedOut) return form.requestSubmit(event.submitter); // the browser then shows the login page
    if (response?.redirected) return location.assign(response.url);
    const isShown = response && (await replaceElement(response, "outcome").catch(() => false));
    if (request.signal.aborted) return;
    if (!isShown) {
      outcome.textContent = "The file could not be sent. Choose it again and retry.";
    }
    outcome.scrollIntoView({ block: "nearest" });
  });
}

function enableBoardRefresh() {
  const board = document.querySelector("[data-live]");
  if (!board) return;
  setInterval(async () => {
    if (document.hidden || board.contains(document.activeElement)) return;
    const response = await fetch(location.href).catch(() => null);
    if (response?.ok) await replaceElement(response, board.id);
  }, 20000);
}

showLocalTimes(document);
enableFileDrop();
enableInlineCheck();
enableBoardRefresh();
for (const input of document.querySelectorAll(".copyable")) input.addEventListener("focus", () => input.select());
