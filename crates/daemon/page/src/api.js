// Requests to the daemon. Each failure is an Error with a message for people.

/** @typedef {Record<string, string | number | null>} Parameters */

/** @param {string} path @param {Parameters} parameters @param {RequestInit} options */
export async function request(path, parameters = {}, options = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  const response = await fetch(`api/${path}?${query}`, options).catch(() => {
    throw new Error("the robot cannot be reached");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error.message : (await response.text()).trim());
}

/** @param {string} path @param {Parameters} parameters */
export const get = async (path, parameters = {}) => (await request(path, parameters)).json();

/** @param {string} path @param {object} body */
export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await request(path, {}, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** @param {string} type @param {object} fields */
export const command = (type, fields = {}) => post("command", { type, ...fields });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
