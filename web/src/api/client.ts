import createClient from "openapi-fetch";
import { fieldLabel } from "../lib/fields";
import { addKey } from "./retries";
import type { components, paths } from "./schema";
import { anotherToken, currentToken } from "./token";

const NO_REPLY =
  "The server cannot be reached, or its reply was lost. What you typed is kept, and is safe to send again.";

/** Its `status` is 0 if no reply came, so that a write may have been saved or not. */
export class ApiError extends Error {
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** A write whose reply was lost did arrive, so the edited one that followed it was refused. */
export class SavedEarlier extends ApiError {
  readonly body: unknown;

  constructor(body: unknown) {
    super(
      "What you sent before, with no reply, was saved after all. What you have changed since was not: check it, and send again only if it should be added too.",
      409,
    );
    this.body = body;
  }
}

/** Sends the token. When the server wants another, the request waits for it and goes again. */
export async function send(request: Request): Promise<Response> {
  const write = await addKey(request);
  for (;;) {
    const token = currentToken();
    const attempt = request.clone();
    if (token) attempt.headers.set("Authorization", `Bearer ${token}`);
    const response = await fetch(attempt).catch((error: unknown) => {
      if (request.signal.aborted) throw error;
    });
    if (!response || response.status === 502 || response.status === 504) {
      write.unanswered();
      throw new ApiError(NO_REPLY, 0);
    }
    if (response.ok) write.saved();
    if (response.status === 409 && (await response.clone().text()).includes("Idempotency-Key")) {
      throw new SavedEarlier(write.superseded());
    }
    if (response.status !== 401 || !(await anotherToken(token))) return response;
  }
}

export const api = createClient<paths>({ baseUrl: location.origin, fetch: send });

/** The body of a successful response. Otherwise throws, with the server's own words. */
export async function data<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call;
  if (response.ok) return data as T;
  const problem = error as Problem | undefined;
  const message =
    typeof problem?.detail === "string"
      ? inPageWords(problem)
      : `The server answered ${response.status}.`;
  throw new ApiError(message, response.status);
}

type Problem = components["schemas"]["Problem"];

/** The server names the field at fault as the API does, and a person knows it by its label. */
const inPageWords = ({ detail, field }: Problem) =>
  field && detail.startsWith(`${field}:`) ? fieldLabel(field) + detail.slice(field.length) : detail;
