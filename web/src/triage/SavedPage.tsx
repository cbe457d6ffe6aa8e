import { CircleCheck, Columns2, Link2 } from "lucide-react";
import { useParams } from "react-router";
import { ForRole } from "../access/ForRole";
import { useSaved } from "../api/diagnoses";
import { useHealth } from "../api/health";
import type { Analysis, Comparison } from "../api/types";
import { comparisonPath, diagnosisPath, resolvePath } from "../app/paths";
import { ComparisonView } from "../compare/ComparisonView";
import { Advice } from "../diagnosis/Advice";
import { cost, ExchangeView } from "../diagnosis/ExchangeView";
import { ModelFailure } from "../diagnosis/Failure";
import { Flags } from "../diagnosis/Flags";
import { Grounds } from "../diagnosis/Grounds";
import { toMarkdown } from "../diagnosis/markdown";
import { RecentChanges } from "../diagnosis/RecentChanges";
import { useTicks } from "../diagnosis/ticks";
import { dayAndTime } from "../lib/format";
import { WorkIt } from "../live/OpenIncidents";
import { IncidentLink } from "../records/IncidentLink";
import { fillReport } from "../records/report";
import { SeenView } from "../records/SeenView";
import { MatchingRunbooks } from "../runbooks/Steps";
import { ButtonLink } from "../ui/Button";
import { CopyButton } from "../ui/CopyButton";
import { Notice } from "../ui/Notice";
import { Actions, Page } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Facts, Fold } from "../ui/Text";

export function SavedPage() {
  const saved = useSaved(useParams().id);
  return <Loaded query={saved}>{(found) => <SavedView saved={found} />}</Loaded>;
}

export function SavedView({ saved }: { saved: Analysis | Comparison }) {
  const { seen, outdated, resolved_as } = saved;
  return (
    <Page
      compact
      title={seen.title}
      lead={<Facts items={[seen.service, dayAndTime(saved.created_at)]} />}
    >
      {saved.kind === "comparison" && saved.recorded && (
        <Notice title="Recorded, not live.">
          A large model gave these two answers when the demo was made. The prompts are below.
        </Notice>
      )}
      {outdated.length > 0 && (
        <Notice tone="warn" title="This answer is out of date.">
          Corrected or retired since:{" "}
          <Facts
            items={outdated.map((id) => (
              <IncidentLink id={id} />
            ))}
          />
        </Notice>
      )}
      {resolved_as && (
        <Notice tone="good">
          Resolved as <IncidentLink id={resolved_as} />.
        </Notice>
      )}
      {saved.kind === "analysis" ? (
        <DiagnosisView saved={saved} />
      ) : (
        <>
          <ComparisonView comparison={saved} />
          {!saved.recorded && (
            <Actions>
              <Onward saved={saved} />
            </Actions>
          )}
        </>
      )}
    </Page>
  );
}

function DiagnosisView({ saved }: { saved: Analysis }) {
  const { seen, precedents, exchange, recommendation, fallback } = saved;
  const answer = fallback ?? recommendation;
  const id = saved.id ?? saved.created_at;
  const { done } = useTicks(id);
  const hasBaseline = useHealth().data?.model.state !== "none";
  const path = saved.id ? diagnosisPath(saved.id) : "/";
  return (
    <div className="max-w-3xl space-y-4">
      {recommendation.error && (
        <ModelFailure failure={recommendation.error}>
          What follows is from the precedents alone.
        </ModelFailure>
      )}
      <Advice id={id} answer={answer} precedents={precedents} />
      <RecentChanges changes={saved.changes} />
      <MatchingRunbooks runbooks={saved.runbooks} />
      <Grounds found={saved} answer={answer} />
      <Actions>
        <Onward saved={saved} />
        <WorkIt saved={saved} />
        <CopyButton
          label="Copy as Markdown"
          text={() => toMarkdown({ seen, answer, precedents, done, path })}
        />
        {hasBaseline && (
          <ForRole least="responder">
            <ButtonLink to="/compare" state="ask" icon={Columns2} onClick={() => fillReport(seen)}>
              Compare without memory
            </ButtonLink>
          </ForRole>
        )}
      </Actions>
      <Fold summary="The report, as it was read">
        <SeenView seen={seen} />
      </Fold>
      {exchange && (
        <Fold summary={`${exchange.model}: ${cost(exchange)}`}>
          <Flags flags={answer.flags.filter(({ kind }) => kind === "confidence_lowered")} />
          <ExchangeView exchange={exchange} />
        </Fold>
      )}
    </div>
  );
}

function Onward({ saved: { id, kind, resolved_as } }: { saved: Analysis | Comparison }) {
  if (!id) return null;
  const path = kind === "analysis" ? diagnosisPath(id) : comparisonPath(id);
  return (
    <>
      {!resolved_as && (
        <ForRole least="responder">
          <ButtonLink to={resolvePath({ diagnosis: id })} look="primary" icon={CircleCheck}>
            Resolve this incident
          </ButtonLink>
        </ForRole>
      )}
      <CopyButton label="Copy link" icon={Link2} text={() => location.origin + path} />
    </>
  );
}
