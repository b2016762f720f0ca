// Calls to the service that served this page.

const PATIENCE_S = 15; // longer than the service's own deadline, whose message says more
const NO_REPLY = {
  offline: "The service cannot be reached. Check the connection, and that it is running.",
  timeout: "The service took too long to answer.",
  cut: "The reply was cut off before its end.",
};

export class ApiError extends Error {
  /** `status` is 0, and `code` a key of NO_REPLY, when no whole reply came. */
  constructor(status, { code, message, field, request_id }) {
    super(message);
    Object.assign(this, { status, code, field, requestId: request_id });
  }

  /** Whether the same call may succeed later. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** Relative, so that a proxy may add a path prefix; and without any user and password in the address. */
export const url = (path) => new URL(path, location.origin + location.pathname).href;

/** Resolves to the reply's JSON and headers, or throws an ApiError. `seconds` of null waits for ever. */
export async function call(path, { token, headers, seconds = PATIENCE_S, ...options } = {}) {
  if (token && !/^[ -~]+$/.test(token)) {
    throw new ApiError(401, { message: "A key or token holds only ASCII characters." });
  }
  if (token) headers = { ...headers, Authorization: `Bearer ${token}` };
  const late = new AbortController();
  const timer = seconds && setTimeout(() => late.abort(), seconds * 1000);
  const signal = AbortSignal.any([late.signal, options.signal].filter(Boolean));
  const reply = await fetch(url(path), { ...options, headers, signal }).catch(() => null);
  const body = await reply?.json().catch(() => null); // a proxy's error page is not JSON
  clearTimeout(timer);
  if (reply?.ok && body) return { body, headers: reply.headers };
  if (reply && !reply.ok) {
    const message = `A proxy or gateway answered in the service's place, with HTTP ${reply.status}.`;
    throw new ApiError(reply.status, body?.error?.message ? body.error : { message });
  }
  const code = late.signal.aborted ? "timeout" : reply ? "cut" : "offline";
  throw new ApiError(0, { code, message: NO_REPLY[code] });
}
