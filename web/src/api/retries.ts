import { load, save } from "../lib/storage";

// Browsers have crypto.randomUUID and crypto.subtle only on HTTPS and on this machine.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function hash(text: string) {
  let sum = 0;
  for (let at = 0; at < text.length; at++) sum = (Math.imul(sum, 31) + text.charCodeAt(at)) | 0;
  return `${text.length}.${sum}`;
}

const LONGEST_KEPT = 1_000_000;

/** A write that got no reply. It has no `body` if that is too long, or if several were tried. */
interface Unanswered {
  key: string;
  name: string;
  body?: string;
}

/** What to call once it is known how a write went. */
interface Attempt {
  saved: () => void;
  unanswered: () => void;
  /** The server has another write under its key. Returns that one's body, if it is known. */
  superseded: () => unknown;
}

const UNKEYED: Attempt = { saved() {}, unanswered() {}, superseded() {} };

/**
 * Gives a write its Idempotency-Key. Until the server has answered, the same write gets the same
 * key, even after a reload, so a retry adds nothing twice. So does an edited write after a lost
 * reply: the server then takes it only if the first never arrived.
 */
export async function addKey(request: Request): Promise<Attempt> {
  const isUpload = request.headers.get("content-type")?.startsWith("multipart/");
  if (request.method === "GET" || isUpload) return UNKEYED;
  const url = new URL(request.url);
  const isPreview = url.searchParams.get("dry_run") === "true";
  url.searchParams.delete("dry_run");
  url.searchParams.delete("author");
  const body = await request.clone().text();
  const name = `key.${hash(`${request.method} ${url.href} ${body}`)}`;
  const place = `unanswered.${hash(`${request.method} ${url.href}`)}`;
  const earlier = isPreview ? undefined : load<Unanswered>(place);
  const key = load<string>(name) ?? earlier?.key ?? randomId();
  request.headers.set("Idempotency-Key", key);
  if (isPreview) return UNKEYED;
  save(name, key);
  const first = earlier?.key === key ? earlier : undefined;
  const forget = () => {
    save(name, undefined);
    if (first) save(place, undefined);
  };
  return {
    saved() {
      forget();
      if (first) save(first.name, undefined);
    },
    unanswered() {
      const isKnown = body.length <= LONGEST_KEPT && (!first || first.body === body);
      save(place, { key, name: first?.name ?? name, body: isKnown ? body : undefined });
    },
    superseded() {
      forget();
      return first?.body ? (JSON.parse(first.body) as unknown) : undefined;
    },
  };
}
