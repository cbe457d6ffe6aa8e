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
  // Evidence against the cause is a reason not to apply the fix, which is all that some will read.
  const placesOf = ({ kind, places }: Flag) =>
    kind === "conflicting_evidence" ? ["recommended_fix"] : places;
  const take = (place: string) => {
    const flags = answer.flags.filter((flag) => placesOf(flag).includes(place));
    flags.forEach((flag) => unplaced.delete(flag));
    return flags;
  };
  return {
    fix: take("recommended_fix"),
    cause: take("likely_root_cause"),
    steps: answer.runbook.map((_, at) => take(`runbook.${at}`)),
    evidence: answer.historical_evidence.map((_, at) => take(`historical_evidence.${at}`)),
    confidence: take("confidence"),
    rest: [...unplaced],
  };
}

/** Advice without the warning that the server appends to it. Show its flags beside it. */
export function bare(advice: string, flags: Flag[] = []): string {
  const appended = flags.find(
    ({ kind, subject, message }) =>
      kind === "failed_remedy" && advice.startsWith(subject) && advice.includes(message),
  );
  return appended?.subject ?? advice;
}

export const bareFix = (answer: Recommendation) =>
  bare(answer.recommended_fix, placeFlags(answer).fix);
