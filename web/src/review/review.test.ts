import { expect, test } from "vitest";
import { toggled, withTheBest, type Choice } from "./choices";
import { asMarkdown, toPassages } from "./passages";

const choice = (kind: Choice["kind"], quote: string) => ({ kind, quote, accepted: false });
const accepted = (choices: Choice[]) =>
  choices.filter((one) => one.accepted).map(({ kind, quote }) => `${kind} ${quote}`);

test("the best cause and fix are accepted, and no failure", () => {
  const all = [
    choice("cause", "A"),
    choice("cause", "B"),
    choice("fix", "C"),
    choice("failed", "D"),
  ];
  expect(accepted(withTheBest(withTheBest(all)))).toEqual(["cause A", "fix C"]);
});

test("calling the fix a failure takes back the fix", () => {
  const fixed = withTheBest([choice("fix", "C")]);
  expect(accepted(toggled(fixed, { kind: "failed", quote: "C" }))).toEqual(["failed C"]);
});

test("a write-up is cut at its headings and sentences, repeated ones too", () => {
  const text = "## Cause\nIt was 🔥 hot. It was 🔥 hot.\n\n## (Afterwards) Plans\n- Cool it down.";
  expect(toPassages(text, ["It was 🔥 hot.", "It was 🔥 hot.", "Cool it down."])).toEqual([
    { text: "Cause", role: "heading" },
    { text: "It was 🔥 hot.", role: 0 },
    { text: " ", role: "between" },
    { text: "It was 🔥 hot.", role: 1 },
    { text: "Plans", role: "heading" },
    { text: "• ", role: "between" },
    { text: "Cool it down.", role: 2 },
  ]);
});

test("a paragraph after a list stays out of it", () => {
  expect(asMarkdown("## (Afterwards) Plans\n- a\n- b\nText")).toBe("## Plans\n- a\n- b\n\nText");
});
