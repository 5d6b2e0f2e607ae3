// Asks the API again and again, one request at a time, and never while the page is hidden.

/**
 * @template Answer
 * @typedef {object} Question
 * @property {() => string} path Below /api/v1/.
 * @property {AbortSignal} signal
 * @property {(answer: Answer) => void} onAnswer Not called for an answer that is the same as the last.
 * @property {(reason: string) => void} onFailure
 * @property {number} [interval] In milliseconds. After `Infinity`, only a failure is tried again.
 * @property {number} [timeout]
 */

const INTERVAL = 2000;
const RETRY = 5000;

/**
 * @template Answer
 * @param {Question<Answer>} question
 * @returns {() => void} Asks now, or as soon as the request that is under way has ended.
 */
export function poll({ path, signal, onAnswer, onFailure, interval = INTERVAL, timeout = 15000 }) {
  let [tag, timer, isAsking, isDue] = ["", 0, false, false];

  async function request() {
    const response = await fetch(`api/v1/${path()}`, {
      cache: "no-store",
      headers: tag ? { "If-None-Match": tag } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]),
    }).catch(() => Promise.reject(new Error("the coordinator does not answer")));
    if (response.status === 304) return undefined;
    if (!response.ok) throw new Error((await response.text()).trim().slice(0, 2000) || `status ${response.status}`);
    tag = response.headers.get("ETag") ?? "";
    return /** @type {Promise<Answer>} */ (response.json());
  }

  async function ask() {
    clearTimeout(timer);
    isDue = isAsking || document.hidden;
    if (isDue || signal.aborted) return;
    isAsking = true;
    const [outcome] = await Promise.allSettled([request()]);
    isAsking = false;
    if (signal.aborted) return;

    const pause = isDue ? 0 : outcome.status === "rejected" ? Math.min(interval, RETRY) : interval;
    if (pause < Infinity) timer = setTimeout(ask, pause);
    if (outcome.status === "rejected") {
      tag = "";
      onFailure(outcome.reason.message);
    } else if (outcome.value !== undefined) {
      onAnswer(outcome.value);
    }
  }

  document.addEventListener("visibilitychange", () => isDue && ask(), { signal });
  ask();
  return ask;
}
