import { beforeEach, expect, test, vi } from "vitest";

const stored = new Map<string, string>();
vi.stubGlobal("location", { origin: "http://localhost" });
vi.stubGlobal("window", {
  sessionStorage: {
    getItem: (key: string) => stored.get(key) ?? null,
    setItem: (key: string, value: string) => stored.set(key, value),
    removeItem: (key: string) => stored.delete(key),
  },
});
vi.mock("./token", () => ({ currentToken: () => undefined }));
const { send } = await import("./client");

/** What the server has saved, by key. */
const notes = new Map<string | null, string>();

function post(text: string, lose?: "request" | "reply") {
  vi.stubGlobal("fetch", async (request: Request) => {
    if (lose === "request") throw new TypeError("offline");
    const key = request.headers.get("Idempotency-Key");
    const { text } = (await request.json()) as { text: string };
    if ((notes.get(key) ?? text) !== text) {
      return new Response("This Idempotency-Key was already used.", { status: 409 });
    }
    notes.set(key, text);
    if (lose === "reply") throw new TypeError("offline");
    return new Response("{}");
  });
  const body = JSON.stringify({ text });
  return send(new Request("http://localhost/updates", { method: "POST", body }));
}

beforeEach(() => {
  stored.clear();
  notes.clear();
});

test("an edit after a lost reply is refused, and learns what was saved", async () => {
  await expect(post("Disk full.", "reply")).rejects.toMatchObject({ status: 0 });
  await expect(post("Disk full. On db2.")).rejects.toMatchObject({ body: { text: "Disk full." } });
  await post("On db2.");
  expect([...notes.values()]).toEqual(["Disk full.", "On db2."]);
});

test("an edit after a lost request takes its place", async () => {
  await expect(post("Disk ful", "request")).rejects.toMatchObject({ status: 0 });
  await post("Disk full");
  await post("Disk ful");
  expect([...notes.values()]).toEqual(["Disk full", "Disk ful"]);
});
