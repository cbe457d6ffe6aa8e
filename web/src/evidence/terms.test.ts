import { expect, test } from "vitest";
import { points, pValue, share, tokenCap } from "./terms";

test("a small difference keeps its sign, and only zero reads as 0", () => {
  expect([0.123, -0.0004, 0, 1e-17].map(points)).toEqual(["+12", "−0.04", "0", "0"]);
});

test("a p-value is never shown as zero", () => {
  expect([0.0004, 0.05].map(pValue)).toEqual(["p < 0.001", "p = 0.050"]);
});

test("a share of nothing is a dash", () => {
  expect([share({ count: 3, total: 4 }), share({ count: 0, total: 0 })]).toEqual(["3 of 4", "–"]);
});

test("a cap of 0 is not the absence of a cap", () => {
  expect(["", "0", "500"].map(tokenCap)).toEqual([null, 0, 500]);
});
