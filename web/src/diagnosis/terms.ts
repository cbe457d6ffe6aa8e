import type { Confidence, Grade, Outcome, Recommendation } from "../api/types";
import type { Tone } from "../ui/Badge";

type Terms<Key extends string> = Record<Key, { label: string; tone: Tone }>;

export const OUTCOMES: Terms<Outcome> = {
  WORKED: { label: "Worked", tone: "good" },
  FAILED: { label: "Failed", tone: "bad" },
  MADE_WORSE: { label: "Made it worse", tone: "bad" },
  UNVERIFIED: { label: "Unverified", tone: "neutral" },
};

export const GRADES: Terms<Grade> = {
  direct_match: { label: "Direct match", tone: "good" },
  analogy: { label: "Analogy", tone: "accent" },
  low: { label: "Weak match", tone: "neutral" },
};

export const CONFIDENCES: Terms<Confidence> = {
  high: { label: "High confidence", tone: "good" },
  medium: { label: "Medium confidence", tone: "accent" },
  low: { label: "Low confidence", tone: "warn" },
  unknown: { label: "No confidence given", tone: "neutral" },
};

export const ANSWERED_BY: Record<Recommendation["answered_by"], string> = {
  model: "From the model",
  precedents: "From precedents, with no model",
  none: "Nothing to go on",
};
