import { useDraft } from "../lib/draft";

/** Which steps of a diagnosis's runbook were ticked off in this tab, by position. */
export function useTicks(diagnosisId: string) {
  const draft = useDraft(`runbook.${diagnosisId}`, { done: [] as number[] });
  const { done } = draft.value;
  const tick = (step: number, on: boolean) =>
    draft.update({ done: on ? [...done, step] : done.filter((other) => other !== step) });
  return { done, tick };
}
