// Calls to the service. The token comes in the link's fragment, which no server ever sees.

// One that may only classify stays in its tab, so that it never replaces the owner's.
const storedToken = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");

// Resolves to false if the link's token is not the server's.
export async function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return true;
  const access = /^[ -~]+$/.test(token) && (await call("GET", "access", null, token).catch(unless(401)));
  history.replaceState(null, "", "#try");
  if (!access) return false;
  sessionStorage.removeItem("token");
  (access.may_change ? localStorage : sessionStorage).setItem("token", token);
  return true;
}

export const unless = (status) => (error) => (error.status === status ? null : Promise.reject(error));
export const OUT_OF_DATE = "This link is out of date. Open the one that seenbefore serve printed when it last started.";

export async function call(method, path, body, token = storedToken()) {
  const headers = { Authorization: `Bearer ${token}` };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw Object.assign(new Error("The server does not answer. Is seenbefore serve still running?"), { passing: true });
  });
  if (response.ok) return response.headers.get("content-type").startsWith("image/") ? response.blob() : response.json();
  const { status } = response;
  const { detail = response.statusText, failed } = await response.json().catch(() => ({}));
  const locked = token ? OUT_OF_DATE : "Open the link that seenbefore serve printed: it holds the key to this page.";
  throw Object.assign(new Error(status === 401 ? locked : detail), { status, failed, passing: status === 408 || status > 500 });
}

// A list repeats its name, and what is missing is left out.
const pairs = (values) => Object.entries(values).flatMap(([name, given]) => [given ?? []].flat().map((value) => [name, value]));

export const query = (values) => `?${new URLSearchParams(pairs(values))}`;

export function form(values) {
  const data = new FormData();
  for (const pair of pairs(values)) data.append(...pair);
  return data;
}
