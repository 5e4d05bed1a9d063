const filter = document.querySelector("input[name=q]");
const offline = document.getElementById("offline");
let timer;
let request;

async function load(onlyIfChanged) {
  request?.abort();
  const { signal } = (request = new AbortController());
  const url = new URL(location);
  const version = document.getElementById("head").dataset.version;
  if (onlyIfChanged && version) url.searchParams.set("seen", version);
  try {
    const response = await fetch(url, { signal });
    if (response.status !== 204) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const parts = ["head", "list"].map((id) => page.getElementById(id));
      if (parts.includes(null)) throw new Error(response.statusText);
      if (!filter && page.querySelector("input[name=q]")) return location.reload();
      for (const part of parts) document.getElementById(part.id).replaceWith(part);
      document.title = page.title;
    }
    offline.hidden = true;
  } catch {
    if (signal.aborted) return;
    offline.hidden = false;
  }
  schedule();
}

function schedule() {
  clearTimeout(timer);
  const seconds = document.getElementById("head").dataset.refresh;
  if (seconds && !document.hidden) timer = setTimeout(load, seconds * 1000, offline.hidden);
}

filter?.addEventListener("input", () => {
  const url = new URL(location);
  url.searchParams.set("q", filter.value);
  history.replaceState(null, "", url);
  request?.abort();
  clearTimeout(timer);
  timer = setTimeout(load, 150, false);
});
document.addEventListener("visibilitychange", () => document.hidden || load(false));
schedule();
