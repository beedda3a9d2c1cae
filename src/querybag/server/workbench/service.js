// Calls to the service. Addresses are relative, so it also works under a proxy's prefix.

export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  set: (value) => sessionStorage.setItem("token", value),
};

async function call(address, options) {
  const headers = { "Content-Type": "application/json" };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const response = await fetch(address, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service does not answer.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export const get = (path, query = {}, signal = null) => call(`${path}?${new URLSearchParams(query)}`, { signal });
export const post = (path, body, signal = null) => call(path, { method: "POST", body: JSON.stringify(body), signal });
