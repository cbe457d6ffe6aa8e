import type { Avoid, Confidence, Grade, Precedent, Recommendation } from "../api/types";
import { percent } from "../lib/format";
import { OUTCOMES } from "../records/terms";
import type { Terms } from "../ui/Badge";

export const GRADES: Terms<Grade> = {
  direct_match: { label: "Direct match", tone: "good" },
  analogy: { label: "Analogy", tone: "accent" },
  low: { label: "Weak match", tone: "neutral" },
};

export const isMatch = ({ same_failure }: Precedent) => same_failure === "yes";
export const isPossible = ({ same_failure }: Precedent) => same_failure === "maybe";

export const POSSIBLE: (typeof GRADES)[Grade] = { label: "Possible match", tone: "warn" };

/** A precedent's grade, which tells a possible match from a weak one. */
export const gradeOf = (precedent: Precedent): (typeof GRADES)[Grade] =>
  isPossible(precedent) ? POSSIBLE : GRADES[precedent.grade];

/** How a model's cause relates to a past incident that it cites. */
export const RELATIONS: Record<Precedent["same_failure"], string> = {
  yes: "As in",
  maybe: "Maybe as in",
  no: "Draws on",
};

export function likelihood(probability: number | null) {
  if (probability === null) return undefined;
  return probability < 0.01 ? "under 1% likely" : `${percent(Math.min(probability, 0.99))} likely`;
}

/** Whether a lead is so unlikely that it is only named. */
export const isRemote = (past: Precedent) => !isMatch(past) && (past.probability ?? 1) < 0.02;

/** What is known of a remedy to avoid. Unless it failed today, its incident follows. */
export function howItWent({ outcome, today, unconfirmed }: Avoid): string {
  if (unconfirmed) {
    return today ? "No help today, going by the report" : "Possibly no help, says the write-up of";
  }
  return `${OUTCOMES[outcome].label} ${today ? "today" : "in"}`;
}

export const CONFIDENCES: Terms<Confidence> = {
  high: { label: "High confidence", tone: "good" },
  medium: { label: "Medium confidence", tone: "accent" },
  low: { label: "Low confidence", tone: "warn" },
  unknown: { label: "No confidence given", tone: "neutral" },
};

export const ANSWERED_BY: Record<Recommendation["answered_by"], string> = {
  model: "From the model",
  precedents: "From past incidents alone",
  none: "Nothing to go on",
};
