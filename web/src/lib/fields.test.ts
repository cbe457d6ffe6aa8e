import { expect, test } from "vitest";
import { fieldLabel } from "./fields";

test.each([
  ["root_cause", "Root cause"],
  ["narrative", "Write-up"],
  ["remedies.0.action", "Remedies 1 action"],
])("%s is called %s", (field, label) => {
  expect(fieldLabel(field)).toBe(label);
});
