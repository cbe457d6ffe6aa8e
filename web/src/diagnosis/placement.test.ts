import { expect, test } from "vitest";
import type { Flag, Recommendation } from "../api/types";
import { bareFix, placeFlags } from "./placement";

const flag = (kind: Flag["kind"], subject: string, ...places: string[]) =>
  ({ kind, subject, places, message: "It failed before." }) as Flag;

const answer = (...flags: Flag[]) =>
  ({
    recommended_fix: "Restart db-7. [Warning: It failed before.]",
    runbook: ["Look at the pool.", "Drain db-7."],
    historical_evidence: [] as string[],
    flags,
  }) as Recommendation;

test("a flag is shown at each of its places", () => {
  const invented = flag("unsupported_specific", "db-7", "recommended_fix", "runbook.1");
  expect(placeFlags(answer(invented))).toMatchObject({
    fix: [invented],
    steps: [[], [invented]],
    rest: [],
  });
});

test("conflicting evidence stands by the fix", () => {
  const conflict = flag("conflicting_evidence", "ENOTFOUND", "likely_root_cause");
  expect(placeFlags(answer(conflict))).toMatchObject({ fix: [conflict], cause: [] });
});

test("a flag with no place on the page is not dropped", () => {
  const flags = [flag("invented_citation", "INC-9"), flag("failed_remedy", "x", "runbook.5")];
  expect(placeFlags(answer(...flags)).rest).toEqual(flags);
});

test("the fix that is offered for the record has no warning in it", () => {
  const failed = flag("failed_remedy", "Restart db-7.", "recommended_fix");
  expect(bareFix(answer(failed))).toBe("Restart db-7.");
});

test("a fix is not cut down to a flagged step that it begins with", () => {
  const step = flag("failed_remedy", "Restart db-7", "recommended_fix", "runbook.0");
  const recommended_fix = "Restart db-7 with a larger pool.";
  expect(bareFix({ ...answer(step), recommended_fix })).toBe(recommended_fix);
});
