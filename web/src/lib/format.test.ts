import { expect, test } from "vitest";
import { count, day, dayAndTime, lines, webAddress } from "./format";

test("times are shown in UTC", () => {
  expect(dayAndTime("2025-03-04T23:30:00-02:00")).toBe("5 Mar 2025, 01:30 UTC");
  expect(day(null)).toBe("undated");
});

test("a count agrees with its noun", () => {
  expect([0, 1, 1200].map((n) => count(n, "case"))).toEqual(["0 cases", "1 case", "1,200 cases"]);
  expect(count(2, "remedy", "remedies")).toBe("2 remedies");
});

test("lines are trimmed, and blank ones dropped", () => {
  expect(lines(" one \r\n\r\ntwo\n")).toEqual(["one", "two"]);
});

test("only web addresses are linked to", () => {
  expect(webAddress("https://example.com/a b")).toBe("https://example.com/a%20b");
  for (const text of ["javascript:alert(1)", "data:text/html,x", "notes.md", null]) {
    expect(webAddress(text)).toBeUndefined();
  }
});
