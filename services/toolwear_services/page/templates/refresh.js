// Only the parts marked data-live are replaced, so that nothing typed into a form is lost.
const source = document.querySelector("[data-source]")?.dataset.source;

async function refresh() {
  const offline = document.getElementById("offline");
  try {
    const reply = await fetch(source, { signal: AbortSignal.timeout(8000) });
    if (reply.status === 401) return location.assign(source);
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const part of fresh.querySelectorAll("[data-live]")) {
      const shown = document.getElementById(part.id);
      if (shown && shown !== document.activeElement) shown.replaceWith(part);
    }
    offline.hidden = true;
    if (!document.querySelector("[data-live]")) location.assign(source);
  } catch {
    offline.hidden = false;
  }
  setTimeout(refresh, 5000);
}

if (source !== undefined) setTimeout(refresh, 5000);
document.getElementById("filters")?.addEventListener("change", (event) => event.currentTarget.submit());
