import { ArrowRight, Ban, BookOpen, Compass, Microscope, type LucideIcon } from "lucide-react";
import { useId, type ReactNode } from "react";
import type { Precedent, Recommendation } from "../api/types";
import { WithCitations } from "../records/IncidentLink";
import { Badge } from "../ui/Badge";
import { Clamp } from "../ui/Clamp";
import { Bullets, Fold, Prose } from "../ui/Text";
import { AvoidList } from "./AvoidList";
import { Citations } from "./Citations";
import { Flags } from "./Flags";
import { Leads } from "./Leads";
import { bareFix, placeFlags } from "./placement";
import { ANSWERED_BY, CONFIDENCES } from "./terms";

interface Props {
  answer: Recommendation;
  precedents: Precedent[];
  /** Folds the leads, unless they are the answer. */
  brief?: boolean;
}

/** One answer, in the order in which someone under pressure needs it. */
export function Advice({ answer, precedents, brief }: Props) {
  const flags = placeFlags(answer);
  const confidence = CONFIDENCES[answer.confidence];
  const linked = (text: string) => <WithCitations text={text} ids={answer.citations} />;
  // With nothing to rest on and no model's opinion, the leads are the answer.
  const leadsFirst = answer.answered_by === "precedents" && !answer.citations.length;
  const leads = answer.leads.length > 0 && (
    <Band icon={Compass} title="Leads" aside="Possibly the same; check first">
      <Leads leads={answer.leads} folded={brief && !leadsFirst} />
    </Band>
  );
  const onlyPossibly = answer.avoid.every(
    (one) => !one.today && (one.possible_match || one.unconfirmed),
  );
  return (
    <div className="card divide-y overflow-hidden">
      <Band
        icon={ArrowRight}
        title="Suggested fix"
        colour="text-accent"
        aside={<Badge tone={confidence.tone}>{confidence.label}</Badge>}
      >
        <Clamp lines="max-sm:line-clamp-4" className="leading-snug font-medium sm:text-lg">
          {linked(bareFix(answer) || "No fix is suggested.")}
        </Clamp>
        <Flags flags={flags.fix} />
      </Band>
      {leadsFirst && leads}
      {answer.avoid.length > 0 && (
        <Band
          icon={Ban}
          title={onlyPossibly ? "May not help" : "Avoid"}
          colour="text-bad"
          background="bg-bad-soft"
        >
          <AvoidList avoid={answer.avoid} />
        </Band>
      )}
      <Band icon={BookOpen} title="Cites" aside={ANSWERED_BY[answer.answered_by]}>
        {answer.citations.length > 0 ? (
          <Citations ids={answer.citations} precedents={precedents} />
        ) : (
          <p className="text-sm text-muted">No past incident supports this advice.</p>
        )}
      </Band>
      <Band icon={Microscope} title="Likely cause">
        <Prose>{linked(answer.likely_root_cause || "Unknown.")}</Prose>
        <Flags flags={[...flags.cause, ...flags.confidence, ...flags.rest]} />
        {answer.historical_evidence.length > 0 && (
          <div className="mt-2">
            <Fold summary="The evidence">
              <Bullets
                items={answer.historical_evidence.map((text, index) => (
                  <>
                    {linked(text)}
                    <Flags flags={flags.evidence[index]} />
                  </>
                ))}
              />
            </Fold>
          </div>
        )}
      </Band>
      {!leadsFirst && leads}
    </div>
  );
}

interface BandProps {
  icon: LucideIcon;
  title: string;
  colour?: string;
  background?: string;
  aside?: ReactNode;
  children: ReactNode;
}

function Band({
  icon: Icon,
  title,
  colour = "text-muted",
  background,
  aside,
  children,
}: BandProps) {
  const id = useId();
  return (
    <section aria-labelledby={id} className={`px-4 py-2.5 sm:px-5 sm:py-4 ${background ?? ""}`}>
      <div className="mb-1 flex items-center justify-between gap-3 text-xs text-muted sm:mb-2">
        <h2 id={id} className={`eyebrow flex shrink-0 items-center gap-1.5 ${colour}`}>
          <Icon aria-hidden className="size-4" />
          {title}
        </h2>
        {aside}
      </div>
      {children}
    </section>
  );
}
