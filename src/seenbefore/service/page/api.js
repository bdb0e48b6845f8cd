// Calls to the service. The token comes in the link's fragment, which no server ever sees.

export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#try");
}

export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is seenbefore serve still running?");
  });
  if (response.status === 401) throw new Error("Open the link that seenbefore serve printed: it holds the key to this page.");
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
  return response.headers.get("content-type").startsWith("image/") ? response.blob() : response.json();
}

export const query = (values) => `?${new URLSearchParams(values)}`;

export function form(field, files, others = {}) {
  const data = new FormData();
  for (const file of files) data.append(field, file);
  for (const [name, value] of Object.entries(others)) data.append(name, value);
  return data;
}

// Parts small enough for one request each.
export function batches(files) {
  const parts = [];
  let bytes = Infinity;
  for (const file of files) {
    if (bytes + file.size > 80e6 || parts.at(-1).length === 200) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1).push(file);
    bytes += file.size;
  }
  return parts;
}
