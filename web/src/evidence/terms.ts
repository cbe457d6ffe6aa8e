import type { Schemas } from "../api/types";
import { number } from "../lib/format";
import type { Terms } from "../ui/Badge";

export const VERDICTS: Terms<Schemas["Effect"]["verdict"]> = {
  helps: { label: "Memory helps", tone: "good" },
  hurts: { label: "Memory hurts", tone: "bad" },
  no_meaningful_effect: { label: "No meaningful effect", tone: "neutral" },
  inconclusive: { label: "Inconclusive", tone: "warn" },
};

export const STANDINGS: Terms<Exclude<Schemas["ReplayOverview"]["standing"], "verdict">> = {
  unlabelled: { label: "No verdict", tone: "neutral" },
  ungraded: { label: "Waiting for grades", tone: "accent" },
  unfinished: { label: "Unfinished", tone: "accent" },
  unanswered: { label: "No answers", tone: "warn" },
};

export const standingOf = ({ standing, verdict }: Schemas["ReplayOverview"]) =>
  standing === "verdict" ? VERDICTS[verdict] : STANDINGS[standing];

export const GRADERS: Record<Schemas["GraderChoice"]["grader"], string> = {
  label: "Cause category",
  precedent: "Confirmed repeats",
  judge: "A judging model",
  human: "People",
};

export const CHANGES: Terms<Schemas["CaseView"]["change"]> = {
  harmed: { label: "Harmed", tone: "bad" },
  helped: { label: "Helped", tone: "good" },
  both_missed: { label: "Both missed", tone: "neutral" },
  both_right: { label: "Both right", tone: "neutral" },
  tied: { label: "Tied", tone: "neutral" },
  not_compared: { label: "Not compared", tone: "neutral" },
};

export const CORRECTNESS: Terms<Schemas["AnswerView"]["marks"][number]> = {
  correct: { label: "Correct", tone: "good" },
  partial: { label: "Partial", tone: "warn" },
  wrong: { label: "Wrong", tone: "bad" },
  abstained: { label: "Abstained", tone: "neutral" },
  failed: { label: "Failed", tone: "warn" },
  unfinished: { label: "Unfinished", tone: "neutral" },
  ungraded: { label: "Ungraded", tone: "neutral" },
};

export const share = ({ count, total }: Schemas["Count"]) =>
  total ? `${number(count)} of ${number(total)}` : "–";

/** A signed difference. Only a true zero reads as 0, since the side of zero decides verdicts. */
export function points(difference: number): string {
  const size = Number((Math.abs(difference) * 100).toFixed(9));
  if (!size) return "0";
  return `${difference < 0 ? "−" : "+"}${size >= 1 ? size.toFixed(0) : size.toPrecision(1)}`;
}

export const span = ({ low, high }: Schemas["Interval"]) => `${points(low)} to ${points(high)}`;

export const pValue = (p: number) => (p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`);

/** What a cap's field holds. Only an empty one means no cap: the server refuses a 0. */
export const tokenCap = (text: string) => (text.trim() ? Number(text) : null);
