// Sends the files that are chosen, or dropped anywhere on the page, and shows what became of them.

const form = document.getElementById("upload");
const { maxFiles, maxMib } = form.dataset;
const input = form.elements.files;
const zone = input.closest("label");
const progress = document.getElementById("upload-progress");
const result = document.getElementById("upload-result");

function show(text, share) {
  progress.hidden = false;
  progress.querySelector("[role=status]").textContent = text;
  progress.querySelector("progress").value = share;
}

function fail(reason) {
  const notice = document.getElementById("upload-failure").content.cloneNode(true);
  notice.querySelector("[data-reason]").textContent = reason;
  result.replaceChildren(notice);
}

function answered({ response, status }) {
  const outcome = response?.querySelector("[data-uploaded]");
  if (outcome) {
    result.replaceChildren(outcome);
    htmx.process(result);
  } else if (status === 0) fail("The files did not reach the server. Drop files, not a folder, and try again.");
  else if (status === 413) fail("A proxy in front of the server refused this much. Gzip the files, or send fewer at once.");
  else if (status < 300 || status === 403) fail("Your session has ended. Reload the page and try again.");
  else fail(`The server answered ${status}. Try again: nothing is stored twice.`);
}

function send(files) {
  if (!files.length || input.disabled) return;
  if (files.reduce((size, file) => size + file.size, 0) > maxMib * 2 ** 20) {
    return fail(`That is more than ${maxMib} MiB. Gzip the files, send fewer at once, or use backtrail import.`);
  }
  if (files.length > Number(maxFiles)) {
    return fail(`That is more than ${maxFiles} files. Send fewer at once, or use backtrail import.`);
  }
  const body = new FormData();
  body.append("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  for (const file of files) body.append("files", file);
  const name = files.length === 1 ? files[0].name : `${files.length} files`;
  // An empty project's page reloads when the first span arrives, which would take the result away.
  document.getElementById("first-arrival")?.remove();
  const request = new XMLHttpRequest();
  request.upload.onprogress = ({ loaded, total }) => show(`Sending ${name}`, loaded / total);
  request.upload.onload = () => show(`Reading ${name}`, 1);
  request.onloadend = () => {
    progress.hidden = true;
    input.disabled = false;
    answered(request);
  };
  request.open("POST", form.action);
  request.responseType = "document";
  request.send(body);
  input.disabled = true;
  result.replaceChildren();
  show(`Sending ${name}`, 0);
}

input.addEventListener("change", () => {
  send([...input.files]);
  input.value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type === "drop") send([...event.dataTransfer.files]);
  });
}
