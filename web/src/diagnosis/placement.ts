import type { Flag, Recommendation } from "../api/types";

export interface PlacedFlags {
  fix: Flag[];
  cause: Flag[];
  steps: Flag[][];
  evidence: Flag[][];
  confidence: Flag[];
  /** Those that concern no text that is shown. No flag is ever dropped. */
  rest: Flag[];
}

/** Sorts what the checks found by the piece of advice that it concerns. */
export function placeFlags(answer: Recommendation): PlacedFlags {
  const unplaced = new Set(answer.flags);
  const take = (wanted: (flag: Flag) => boolean) => {
    const flags = answer.flags.filter(wanted);
    flags.forEach((flag) => unplaced.delete(flag));
    return flags;
  };
  const about = (text: string) => (flag: Flag) =>
    (flag.kind === "failed_remedy" || flag.kind === "unsupported_specific") &&
    text.toLowerCase().includes(flag.subject.toLowerCase());

  return {
    fix: take(about(answer.recommended_fix)),
    cause: take((flag) => flag.kind === "causes_disagree" || about(answer.likely_root_cause)(flag)),
    steps: answer.runbook.map((step) => take(about(step))),
    evidence: answer.historical_evidence.map((text) => take(about(text))),
    confidence: take((flag) => flag.kind === "confidence_lowered"),
    rest: [...unplaced],
  };
}
