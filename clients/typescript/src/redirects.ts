// The rules by which fetch follows a redirect. A payer applies them itself, because fetch would send the signature along.
import type { KeptRequest } from "./purchases.js";

export const maxRedirects = 20;
const redirectStatuses = [301, 302, 303, 307, 308];
const bodyHeaders = ["Content-Encoding", "Content-Language", "Content-Length", "Content-Location", "Content-Type"];
const originHeaders = ["Authorization", "Cookie", "Host", "Proxy-Authorization"];

export const isRedirect = (response: Response): boolean => redirectStatuses.includes(response.status) && response.headers.has("Location");

/** Returns the request that follows a redirect. */
export function redirectOf(request: KeptRequest, { status, headers }: Response): KeptRequest {
  const next = { ...request, url: new URL(headers.get("Location") ?? "", request.url), headers: new Headers(request.headers) };
  if (!isHttp(next.url)) throw new TypeError("the request was redirected to a URL that is not http or https");
  const becomesGet = status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST";
  if (becomesGet) {
    next.method = "GET";
    next.body = null;
    for (const name of bodyHeaders) next.headers.delete(name);
  }
  if (next.url.origin !== request.url.origin) {
    for (const name of originHeaders) next.headers.delete(name);
  }
  return next;
}

export const isHttp = (url: URL): boolean => url.protocol === "http:" || url.protocol === "https:";
