import { expect, test } from "vitest";
import { combined, conflictingFields } from "./conflicts";
import { newRemedy, toForm } from "./record";

const [restart, scale, flush] = [newRemedy("Restart"), newRemedy("Scale"), newRemedy("Flush")];
const read = toForm({ title: "Slow", remedies: [restart], symptoms: ["p99", "pool"] });
const stored = { ...read, remedies: [restart, scale], symptoms: "p99\npool\n503" };

test("a change to another field is no conflict", () => {
  expect(conflictingFields(stored, { title: "Slow" }, { ...stored, title: "Down" })).toEqual([]);
});

test("two added remedies conflict, and combine", () => {
  const mine = { ...stored, remedies: [restart, flush] };
  const bases = { remedies: read.remedies };
  expect(conflictingFields(stored, bases, mine)).toEqual(["remedies"]);
  expect(combined("remedies", stored, bases, mine)).toEqual([restart, scale, flush]);
});

test("a line that I removed stays removed, and theirs stays added", () => {
  const mine = { ...stored, symptoms: "pool\nGC" };
  expect(combined("symptoms", stored, { symptoms: read.symptoms }, mine)).toBe("pool\n503\nGC");
});

test("a draft that does not know what it began from must be looked at", () => {
  expect(conflictingFields(stored, {}, { ...stored, title: "Down" })).toEqual(["title"]);
});

test("keeping both leaves one remedy that both gave an outcome, with both notes", () => {
  const form = (outcome: "UNVERIFIED" | "WORKED" | "FAILED", note: string | null) =>
    toForm({ remedies: [{ action: "Restart", outcome, note }] });
  const [base, theirs] = [form("UNVERIFIED", null), form("FAILED", "Back in an hour.")];
  expect(combined("remedies", theirs, base, form("WORKED", "At first."))).toEqual(
    form("WORKED", "Back in an hour. At first.").remedies,
  );
  expect(combined("remedies", theirs, base, form("UNVERIFIED", "At first."))).toEqual(
    form("FAILED", "Back in an hour. At first.").remedies,
  );
});

test("keeping both leaves one action item, with the changes of both", () => {
  const form = (status: "open" | "done", owner: string | null) =>
    toForm({ action_items: [{ text: "Alert on lag", status, owner, url: null }] });
  expect(
    combined("action_items", form("done", null), form("open", null), form("open", "Kim")),
  ).toEqual(form("done", "Kim").action_items);
});
