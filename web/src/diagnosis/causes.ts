import type { Cause, Precedent, Recommendation } from "../api/types";

const WARNING = " [Warning: ";
const NEAREST = 3;

/** Whether `likely_root_cause` names a cause. With no model, it may say that none fits. */
export const hasFirstCause = (answer: Recommendation) =>
  answer.answered_by === "model" || answer.citations.length > 0;

/** All of an answer's causes in one shape, best first. */
export function causesOf(answer: Recommendation): Cause[] {
  const first = { ...answer, cause: answer.likely_root_cause, fix: answer.recommended_fix };
  return hasFirstCause(answer) ? [first, ...answer.leads] : answer.leads;
}

/** Whether a cause or a fix is a sentence that a classifier picked from a write-up. */
export const quotesWriteUps = (answer: Recommendation) =>
  answer.answered_by === "precedents" &&
  causesOf(answer).some(({ cause, fix }) => cause?.startsWith("“") || fix?.startsWith("“"));

/** What the checks found in a cause. The first also has what concerns no other. */
export function cautionsOf(answer: Recommendation, index: number) {
  const texts = causesOf(answer).map(({ cause, fix }) => `${cause} ${fix}`);
  const place = (subject: string) => texts.findIndex((text) => text.includes(subject));
  // The others are shown in the advice itself, and in the detail.
  return answer.flags
    .filter(({ kind }) => kind !== "failed_remedy" && kind !== "confidence_lowered")
    .filter(({ subject }) => Math.max(place(subject), 0) === index);
}

/** Advice apart from the warning that the server writes into it. Never show one alone. */
export function splitWarning(advice: string): { bare: string; warning?: string } {
  const at = advice.indexOf(WARNING);
  if (at < 0) return { bare: advice };
  return { bare: advice.slice(0, at), warning: advice.slice(at + WARNING.length, -1) };
}

/** The first cause's fix, as a person would record it. */
export const bareFix = (answer: Recommendation) => splitWarning(answer.recommended_fix).bare;

/** The matches that the answer leaves out or, if it has no cause, the nearest incidents. */
export function nearest(answer: Recommendation, precedents: Precedent[]): Precedent[] {
  const causes = causesOf(answer);
  const named = causes.flatMap(({ citations }) => citations);
  return precedents
    .filter(({ id, feedback }) => !named.includes(id) && feedback !== false)
    .filter(({ same_failure }) => !causes.length || same_failure === "yes")
    .slice(0, NEAREST);
}
