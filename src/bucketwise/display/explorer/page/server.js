// Asking the server.

const DIM_AFTER_MS = 400;
const TOKEN = new URLSearchParams({ token: new URLSearchParams(location.search).get("token") });
const underWay = new Set();

export async function request(path, question) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  const answer = fetch(`${path}?${TOKEN}`, question && posting)
    .then((response) => response.json())
    .then((found) => (found.error ? { ...found, error: found.error.replace(/^t(?=his |he )/, "T") } : found))
    .catch(() => ({ error: "The explorer does not answer. Is it still running?" }));
  underWay.add(answer);
  return answer.finally(() => underWay.delete(answer));
}

/** A function that asks one question at a time, skips those that are overtaken, and shows only the last answer. */
export function latest(path, region, show) {
  let waiting = null;
  return async (question) => {
    const running = waiting !== null;
    waiting = question;
    if (running) return;
    region.ariaBusy = "true";
    // A slow answer dims the old one, and a quick one replaces it before that shows.
    const dimming = setTimeout(() => region.classList.add("stale"), DIM_AFTER_MS);
    let asked, answer;
    do {
      asked = waiting;
      answer = await request(path, asked);
      // The server has dropped this question for a click, whose answer brings a newer one.
      if (answer.overtaken) await Promise.all(underWay).then(() => new Promise((done) => setTimeout(done)));
    } while (asked !== waiting || answer.overtaken);
    waiting = null;
    clearTimeout(dimming);
    region.classList.remove("stale");
    region.ariaBusy = "false";
    show(answer);
  };
}
