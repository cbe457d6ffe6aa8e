import type { ReactNode } from "react";
import type { Precedent, Recommendation } from "../api/types";
import { Badge } from "../ui/Badge";
import { AvoidList } from "./AvoidList";
import { CauseCard } from "./CauseCard";
import { causesOf, cautionsOf, hasFirstCause, quotesWriteUps } from "./causes";
import { Checklist } from "./Checklist";
import { Flags } from "./Flags";
import { ANSWERED_BY, CONFIDENCES } from "./terms";

interface Props {
  /** What the ticked steps are kept under. */
  id: string;
  answer: Recommendation;
  precedents: Precedent[];
  /** What can be done with a cause, by its number from 1. */
  actions?: (number: number) => ReactNode;
}

/** One answer: how sure it is, or that nothing fits, and then up to three causes. */
export function Advice({ id, answer, precedents, actions }: Props) {
  const confidence = CONFIDENCES[answer.confidence];
  const hasFirst = hasFirstCause(answer);
  const steps = answer.runbook.length > 0 && <Checklist diagnosisId={id} steps={answer.runbook} />;
  return (
    <section aria-label="Answer" className="card divide-y overflow-hidden">
      {hasFirst ? (
        <p className="flex items-center gap-2 px-4 py-2 text-xs text-muted sm:px-5">
          <Badge tone={confidence.tone}>{confidence.label}</Badge>
          {ANSWERED_BY[answer.answered_by]}
        </p>
      ) : (
        answer.likely_root_cause && (
          <p className="px-4 py-3 font-semibold sm:px-5">{answer.likely_root_cause}</p>
        )
      )}
      {!hasFirst && answer.avoid.length > 0 && (
        <section aria-label="Avoid" className="bg-bad-soft px-4 py-3 sm:px-5">
          <h2 className="eyebrow mb-1 text-bad">Avoid</h2>
          <AvoidList avoid={answer.avoid} />
        </section>
      )}
      {causesOf(answer).map((cause, index) => (
        <CauseCard
          key={index}
          number={index + 1}
          cause={cause}
          precedents={precedents}
          byModel={answer.answered_by === "model"}
          isFirst={hasFirst && index === 0}
          steps={hasFirst && index === 0 && steps}
        >
          <Flags flags={cautionsOf(answer, index)} />
          {actions?.(index + 1)}
        </CauseCard>
      ))}
      {quotesWriteUps(answer) && (
        <p className="px-4 py-2 text-xs text-muted sm:px-5">Quotations are unconfirmed.</p>
      )}
    </section>
  );
}
