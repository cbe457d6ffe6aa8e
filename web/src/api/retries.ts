import { load, save } from "../lib/storage";

// Browsers have crypto.randomUUID and crypto.subtle only on HTTPS and on this machine.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function hash(text: string) {
  let sum = 0;
  for (let at = 0; at < text.length; at++) sum = (Math.imul(sum, 31) + text.charCodeAt(at)) | 0;
  return `${text.length}.${sum}`;
}

/**
 * Gives a write its Idempotency-Key, and returns what to call once the server has answered it.
 * Until then the same write gets the same key, even after a reload, so a retry adds nothing twice.
 */
export async function addKey(request: Request): Promise<() => void> {
  const isUpload = request.headers.get("content-type")?.startsWith("multipart/");
  if (request.method === "GET" || isUpload) return () => {};
  const url = new URL(request.url);
  const isPreview = url.searchParams.get("dry_run") === "true";
  url.searchParams.delete("dry_run");
  url.searchParams.delete("author");
  const name = `key.${hash(`${request.method} ${url.href} ${await request.clone().text()}`)}`;
  const key = load<string>(name) ?? randomId();
  request.headers.set("Idempotency-Key", key);
  if (isPreview) return () => {};
  save(name, key);
  return () => save(name, undefined);
}
