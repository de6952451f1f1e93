// A service worker. When a page is loaded anew while the server is down, it shows one that keeps trying, in place of
// the browser's error page. It stores nothing, so it can never show old advice.

const WAITING = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="5">
<link rel="icon" href="data:,">
<title>No answer · toolwear</title>
<body style="margin: 0; padding: 8vmin; background: #b3160f; color: #fff; font: 5vmin/1.35 system-ui, sans-serif">
<h1>The server is not answering</h1>
<p>Go by the fixed tool life until it does. This page tries again by itself.</p>`;

async function pageOrWaiting(request) {
  const reply = await fetch(request).catch(() => null);
  // The server marks each reply with a request id. A failure without one comes from a proxy in front of it.
  if (reply && (reply.status < 500 || reply.headers.has("x-request-id"))) return reply;
  return new Response(WAITING, { status: 503, headers: { "Content-Type": "text/html; charset=utf-8" } });
}

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.mode === "navigate" && request.method === "GET") event.respondWith(pageOrWaiting(request));
});
