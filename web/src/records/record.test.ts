import { expect, test } from "vitest";
import { changedFields, fromForm, newRemedy, toForm } from "./record";

const form = toForm({
  title: "Checkout is slow",
  symptoms: ["p99 at 4 s", "pool is full"],
  occurred_at: "2025-03-04T23:30:45-02:00",
  remedies: [newRemedy("Restart")],
});

test("a form holds times in UTC, and sends blank fields as null", () => {
  expect(fromForm(form)).toMatchObject({
    occurred_at: "2025-03-05T01:30:00Z",
    symptoms: ["p99 at 4 s", "pool is full"],
    root_cause: null,
    service: null,
  });
});

test("only what was changed is sent", () => {
  expect(changedFields(form, { ...form, root_cause: "A leak" })).toEqual({ root_cause: "A leak" });
});

test("a blank row or line is no change", () => {
  const remedies = [...form.remedies, newRemedy(" ")];
  expect(changedFields(form, { ...form, remedies, symptoms: `${form.symptoms}\n` })).toEqual({});
});

test("a proposed trigger is sent only when it is confirmed or cleared", () => {
  const proposed = toForm({ trigger: "expiry", trigger_proposed_by: "model", impact_minutes: 0 });
  expect(fromForm(proposed)).toMatchObject({ trigger: undefined, impact_minutes: 0 });
  expect(changedFields(proposed, { ...proposed, trigger: "expiry" })).toEqual({
    trigger: "expiry",
  });
  expect(changedFields(proposed, { ...proposed, trigger: "" })).toEqual({ trigger: null });
});
