import type { Confidence, Grade, Recommendation } from "../api/types";
import type { Terms } from "../ui/Badge";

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
