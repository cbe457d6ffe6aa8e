import { expect, test } from "vitest";
import type { Recommendation } from "../api/types";
import { causesOf, splitWarning } from "./causes";

test("a warning is taken out of the advice whole", () => {
  expect(splitWarning("Restart it [Warning: “Restart [it]” failed today.]")).toEqual({
    bare: "Restart it",
    warning: "“Restart [it]” failed today.",
  });
  expect(splitWarning("Restart it [twice]")).toEqual({ bare: "Restart it [twice]" });
});

test.each([
  [{ answered_by: "model", citations: [] }, ["first", "lead"]],
  [{ answered_by: "precedents", citations: ["INC-1"] }, ["first", "lead"]],
  [{ answered_by: "precedents", citations: [] }, ["lead"]],
])("saying that nothing fits is no cause: %o", (fields, causes) => {
  const answer = { likely_root_cause: "first", leads: [{ cause: "lead" }], ...fields };
  expect(causesOf(answer as Recommendation).map(({ cause }) => cause)).toEqual(causes);
});
