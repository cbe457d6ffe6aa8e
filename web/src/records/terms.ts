import type { Outcome } from "../api/types";
import type { Terms } from "../ui/Badge";

export const ACTION_STATUSES = {
  open: "Open",
  unknown: "Status unknown",
  done: "Done",
  dropped: "Dropped",
};

export const OUTCOMES: Terms<Outcome> = {
  WORKED: { label: "Worked", tone: "good" },
  FAILED: { label: "Failed", tone: "bad" },
  MADE_WORSE: { label: "Made it worse", tone: "bad" },
  UNVERIFIED: { label: "Unverified", tone: "neutral" },
};
