// Calls to the service that served this page.

export class ApiError extends Error {
  /** `status` is 0 when no reply came. */
  constructor(status, { message, field, request_id }) {
    super(message);
    Object.assign(this, { status, field, requestId: request_id });
  }
}

/** Relative, so that a proxy may add a path prefix; and without any user and password in the address. */
export const url = (path) => new URL(path, location.origin + location.pathname).href;

/** Resolves to the reply's JSON and headers, or throws an ApiError that a person can read. */
export async function call(path, { token, headers, ...options } = {}) {
  if (token && !/^[ -~]+$/.test(token)) {
    throw new ApiError(401, { message: "A key or token holds only ASCII characters." });
  }
  if (token) headers = { ...headers, Authorization: `Bearer ${token}` };
  const reply = await fetch(url(path), { ...options, headers }).catch(() => {
    throw new ApiError(0, { message: "The service did not answer. Check that it is running." });
  });
  const body = await reply.json().catch(() => null); // a proxy's error page is not JSON
  if (reply.ok && body) return { body, headers: reply.headers };
  throw new ApiError(reply.status, body?.error ?? { message: `Unexpected reply: HTTP ${reply.status}.` });
}
