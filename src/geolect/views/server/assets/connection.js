// Talking to the server, and noticing when it goes, comes back, or holds another model.

const CHECK_EVERY_MS = 2000;
const SILENT_AFTER_MS = 5000;
const PROXY_STATUSES = [502, 503, 504];

/** The server's own "no" to one request. Any other error means that it is out of reach. */
class Refusal extends Error {}

export class Connection {
  #version;
  #on;
  #requests = new Map();
  #isDown = false;

  /** `on` has the functions refused(message), lost(message), restored() and replaced(). */
  constructor(version, on) {
    [this.#version, this.#on] = [version, on];
    this.#watch();
  }

  get isDown() { return this.#isDown; }

  /** The answer, or null if the request failed or a later one to the same path replaced it. */
  async ask(path, body) {
    this.cancel(path);
    const request = new AbortController();
    this.#requests.set(path, request);
    try {
      const headers = { "Content-Type": "application/json" };
      return await this.#fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal: request.signal });
    } catch (error) {
      if (request.signal.aborted) return null;
      if (error instanceof Refusal) this.#on.refused(error.message);
      else this.#lose(error);
      return null;
    }
  }

  cancel(path) { this.#requests.get(path)?.abort(); }

  /** A long text may take long, so it is this small request, not that one, that has a deadline. */
  async #watch() {
    try {
      if (!document.hidden) {
        await this.#fetch("version", { signal: AbortSignal.timeout(SILENT_AFTER_MS) });
        if (this.#isDown) {
          this.#isDown = false;
          this.#on.restored();
        }
      }
    } catch (error) {
      this.#lose(error);
    }
    setTimeout(() => this.#watch(), CHECK_EVERY_MS);
  }

  async #fetch(path, options) {
    const response = await fetch(`page/${path}`, options);
    const { status } = response;
    if (PROXY_STATUSES.includes(status)) throw new Error("", { cause: status });
    if (status === 413) throw new Refusal("That text is too long for this server.");
    if (status === 422) throw new Refusal((await response.json()).detail);
    if (!response.ok) throw new Refusal(`The server could not answer (status ${status}).`, { cause: status });
    const { version, content } = await response.json();
    if (version === this.#version) return content;
    this.#on.replaced();
    return null;
  }

  #lose({ cause: status }) {
    this.#isDown = true;
    this.#on.lost(`The server does not answer${status > 0 ? ` (status ${status})` : ""}. This page will go on when it is back.`);
  }
}
