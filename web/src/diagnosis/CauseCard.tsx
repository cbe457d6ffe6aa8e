import type { ReactNode } from "react";
import type { Cause, Precedent } from "../api/types";
import { Clamp } from "../ui/Clamp";
import { Advised } from "./Advised";
import { AvoidList } from "./AvoidList";
import { Source } from "./Source";
import { isRemote, likelihood, RELATIONS } from "./terms";

interface Props {
  number: number;
  cause: Cause;
  precedents: Precedent[];
  byModel: boolean;
  /** The answer's first cause, and not a lead. */
  isFirst: boolean;
  steps?: ReactNode;
  children?: ReactNode;
}

/** One cause. A model's cause heads its own card; with no model, the past incident does. */
export function CauseCard(props: Props) {
  const { number, cause, precedents, byModel, isFirst, steps, children } = props;
  const cited = cause.citations.flatMap((id) => precedents.filter((past) => past.id === id));
  const main = byModel ? undefined : cited[0];
  const chance = main?.feedback ? "Marked relevant" : likelihood(main?.probability ?? null);
  const promised = cited.find(
    (past) => past.undone && (isFirst || past.same_failure === "yes"),
  )?.undone;
  // Clamped on a phone, so that the check and the fix stay on its first screen.
  const stated = <Clamp lines="max-sm:line-clamp-5">{cause.cause}</Clamp>;
  return (
    <section aria-label={`Cause ${number}`} className="space-y-2 px-4 py-3 sm:px-5 sm:py-4">
      <div className="flex gap-2 leading-snug font-semibold">
        <span className="shrink-0 text-accent">{number}.</span>
        {main ? <Source past={main} facts={[chance]} /> : stated}
      </div>
      <dl
        hidden={main && isRemote(main)}
        className="grid grid-cols-[4.75rem_minmax(0,1fr)] gap-x-2 gap-y-1.5 text-sm leading-snug sm:grid-cols-[6rem_minmax(0,1fr)]"
      >
        <Row label="Cause">{main && cause.cause && stated}</Row>
        <Row label="Check">{cause.check}</Row>
        <Row label="Fix">{cause.fix && <Advised text={cause.fix} />}</Row>
        <Row label="Then">{steps}</Row>
        <Row label="But" colour="text-warn">
          {cause.against}
        </Row>
        <Row label="Avoid" colour="text-bad">
          {cause.avoid.length > 0 && <AvoidList avoid={cause.avoid} />}
        </Row>
        <Row label="Promised">{promised}</Row>
        <Row label="Both have">{main?.shared_keys.slice(0, 2).join("; ")}</Row>
        {cited.slice(main ? 1 : 0).map((past) => (
          <Row key={past.id} label={main ? "Also" : RELATIONS[past.same_failure]}>
            <Source past={past} />
          </Row>
        ))}
      </dl>
      {children}
    </section>
  );
}

interface RowProps {
  label: string;
  colour?: string;
  children: ReactNode;
}

function Row({ label, colour = "text-muted", children }: RowProps) {
  if (!children) return null;
  return (
    <>
      <dt className={`font-semibold ${colour}`}>{label}</dt>
      <dd>{children}</dd>
    </>
  );
}
