import { Brain, CircleOff } from "lucide-react";
import type { ReactNode } from "react";
import type { Comparison, Exchange, Recommendation } from "../api/types";
import { AvoidList } from "../diagnosis/AvoidList";
import { Citations } from "../diagnosis/Citations";
import { cost } from "../diagnosis/ExchangeView";
import { ModelFailure } from "../diagnosis/Failure";
import { Flags } from "../diagnosis/Flags";
import { Leads } from "../diagnosis/Leads";
import { bare, bareFix, placeFlags, type PlacedFlags } from "../diagnosis/placement";
import { ANSWERED_BY, CONFIDENCES } from "../diagnosis/terms";
import { Badge } from "../ui/Badge";
import { Prose } from "../ui/Text";
import { Marked } from "./Marked";

interface Arm {
  name: string;
  answer: Recommendation;
  other: Recommendation;
  flags: PlacedFlags;
  exchange: Exchange | null;
}

interface Row {
  title: string;
  /** What must be equal for the two arms to count as saying the same. */
  value: (answer: Recommendation) => unknown;
  show: (arm: Arm, comparison: Comparison) => ReactNode;
}

const NOTHING = <p className="text-sm text-muted">None</p>;

const ROWS: Row[] = [
  {
    title: "Likely cause",
    value: (answer) => answer.likely_root_cause,
    show: ({ answer, other, flags }) => (
      <>
        <Prose>
          <Marked text={answer.likely_root_cause} other={other.likely_root_cause} />
        </Prose>
        <Flags flags={[...flags.cause, ...flags.evidence.flat(), ...flags.rest]} />
      </>
    ),
  },
  {
    title: "Suggested fix",
    value: (answer) => answer.recommended_fix,
    show: ({ answer, other, flags }) => (
      <>
        <Prose>
          <Marked text={bareFix(answer)} other={bareFix(other)} />
        </Prose>
        <Flags flags={flags.fix} />
      </>
    ),
  },
  {
    title: "Avoid",
    value: (answer) => answer.avoid,
    show: ({ answer }) =>
      answer.avoid.length ? <AvoidList avoid={answer.avoid} small /> : NOTHING,
  },
  {
    title: "Confidence",
    value: (answer) => answer.confidence,
    show: ({ answer, flags }) => (
      <>
        <p className="text-sm text-muted">
          <Badge tone={CONFIDENCES[answer.confidence].tone}>
            {CONFIDENCES[answer.confidence].label}
          </Badge>{" "}
          after checks.{answer.model_confidence && ` The model said ${answer.model_confidence}.`}
        </p>
        <Flags flags={flags.confidence} />
      </>
    ),
  },
  {
    title: "Cites",
    value: (answer) => answer.citations,
    show: ({ answer }, { precedents }) =>
      answer.citations.length ? (
        <Citations ids={answer.citations} precedents={precedents} />
      ) : (
        NOTHING
      ),
  },
  {
    title: "Leads",
    value: (answer) => answer.leads,
    show: ({ answer }) => (answer.leads.length ? <Leads leads={answer.leads} /> : NOTHING),
  },
  {
    title: "Steps",
    value: (answer) => answer.runbook,
    show: ({ answer, flags }) =>
      answer.runbook.length ? (
        <ol className="list-decimal space-y-1 pl-5 text-sm marker:text-muted">
          {answer.runbook.map((step, index) => (
            <li key={index}>
              {bare(step, flags.steps[index])}
              <Flags flags={flags.steps[index]} />
            </li>
          ))}
        </ol>
      ) : (
        NOTHING
      ),
  },
];

const GRID = "grid md:grid-cols-[8.5rem_minmax(0,1fr)_minmax(0,1fr)]";
const CELL = "min-w-0 px-4 py-3 md:border-l";

export function SideBySide({ comparison }: { comparison: Comparison }) {
  const { with_memory, without_memory } = comparison;
  const arm = (name: string, answer: Recommendation, other: Recommendation) => ({
    name,
    answer,
    other,
    flags: placeFlags(answer),
  });
  const arms: Arm[] = [
    {
      ...arm("With memory", with_memory, without_memory),
      exchange: comparison.with_memory_exchange,
    },
    {
      ...arm("Without memory", without_memory, with_memory),
      exchange: comparison.without_memory_exchange,
    },
  ];
  const answered = arms.filter(({ answer }) => !answer.error).length;
  return (
    <div className="card divide-y overflow-hidden">
      <div className={GRID}>
        <div className="max-md:hidden" />
        {arms.map((arm, index) => (
          <Heading key={arm.name} arm={arm} remembers={index === 0} />
        ))}
      </div>
      {answered > 0 &&
        ROWS.map(({ title, value, show }) => {
          const same = JSON.stringify(value(with_memory)) === JSON.stringify(value(without_memory));
          return (
            <section key={title} aria-label={title} className={GRID}>
              <div className="flex items-center gap-x-2 gap-y-1 px-4 pt-3 md:flex-col md:items-start md:py-3">
                <h2 className="text-sm font-semibold">{title}</h2>
                {answered === 2 && (
                  <Badge tone={same ? "neutral" : "warn"}>{same ? "Same" : "Differs"}</Badge>
                )}
              </div>
              {arms.map((arm) => (
                <div
                  key={arm.name}
                  role="group"
                  aria-label={arm.name}
                  className={`${CELL} ${arm.answer.error ? "max-md:hidden" : ""}`}
                >
                  <p aria-hidden className="eyebrow mb-1 text-muted md:hidden">
                    {arm.name}
                  </p>
                  {arm.answer.error ? (
                    <p className="text-sm text-muted">No answer</p>
                  ) : (
                    show(arm, comparison)
                  )}
                </div>
              ))}
            </section>
          );
        })}
    </div>
  );
}

function Heading({ arm, remembers }: { arm: Arm; remembers: boolean }) {
  const Icon = remembers ? Brain : CircleOff;
  const { answer, exchange } = arm;
  return (
    <div className={`${CELL} space-y-1 ${remembers ? "bg-accent-soft" : ""}`}>
      <p className="flex items-center gap-2 font-semibold">
        <Icon aria-hidden className={`size-4 ${remembers ? "text-accent" : "text-muted"}`} />
        {arm.name}
      </p>
      {(exchange || !answer.error) && (
        <p className="text-xs text-muted">
          {exchange ? `${exchange.model} · ${cost(exchange)}` : ANSWERED_BY[answer.answered_by]}
        </p>
      )}
      {answer.error && <ModelFailure failure={answer.error} />}
    </div>
  );
}
