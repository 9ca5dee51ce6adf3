// Calls the server, with the tab's token.

const item = 'lattice-token';

// A browser may forbid storage. The token then lasts as long as the page.
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = stored(s => s.getItem(item));

export const hasToken = () => Boolean(token);

export function setToken(secret) {
  token = secret;
  stored(s => secret ? s.setItem(item, secret) : s.removeItem(item));
}

// A Refusal is an answer that is not a success. Any other error means that none came.
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail?.replace(/^lattice: /, '') ?? `HTTP status ${status}`);
    this.status = status;
  }
}

export async function call(method, request, timeoutMillis) {
  const reply = await fetch(`v1/rpc/${method}`, {
    method: 'POST',
    headers: {'Content-Type': 'application/json', ...token && {Authorization: `Bearer ${token}`}},
    body: JSON.stringify(request),
    redirect: 'error',
    signal: AbortSignal.timeout(timeoutMillis),
  });
  if (reply.ok) return reply.json();
  const problem = await reply.json().catch(() => ({})); // A proxy's is not JSON.
  throw new Refusal(reply.status, problem.detail);
}
