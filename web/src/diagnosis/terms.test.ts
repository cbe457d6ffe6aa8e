import { expect, test } from "vitest";
import type { Avoid } from "../api/types";
import { howItWent, likelihood } from "./terms";

test.each([
  [{}, "Failed in"],
  [{ unconfirmed: true }, "Possibly no help, says the write-up of"],
  [{ today: true }, "Failed today"],
  [{ today: true, unconfirmed: true }, "No help today, going by the report"],
])("a remedy to avoid is worded no surer than it is known: %o", (known, wording) => {
  expect(howItWent({ outcome: "FAILED", ...known } as Avoid)).toBe(wording);
});

test("no match is called certain", () => {
  expect([likelihood(0.999), likelihood(null)]).toEqual(["99% likely", undefined]);
});
