import { Link, useParams } from "react-router";
import { useCase } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { cost, ExchangeView } from "../../diagnosis/ExchangeView";
import { ModelFailure } from "../../diagnosis/Failure";
import { Flags } from "../../diagnosis/Flags";
import { GRADES } from "../../diagnosis/terms";
import { count, day } from "../../lib/format";
import { useAddressQuery } from "../../lib/query";
import { Remedies } from "../../records/Remedies";
import { SeenView } from "../../records/SeenView";
import { Badge } from "../../ui/Badge";
import { Page, Section } from "../../ui/Page";
import { Loaded } from "../../ui/States";
import { Bullets, Facts, Fold, Prose } from "../../ui/Text";
import { MARKS } from "../terms";

export function CasePage() {
  const id = useParams().id ?? "";
  const found = useCase(id, useAddressQuery().get("id"));
  const back = (
    <Link to={replayPath(id)} className="link">
      Back to the replay
    </Link>
  );
  return (
    <Loaded query={found}>
      {({ case: { seen, root_cause, category, remedies }, results, judgements }) => (
        <Page
          compact
          title={seen.title}
          lead={<Facts items={[seen.service, day(seen.occurred_at), back]} />}
        >
          <div className="grid items-start gap-4 md:grid-cols-2">
            <Section title="What was asked">
              <SeenView seen={seen} />
            </Section>
            <Section title="What it was" aside={category}>
              <Prose>{root_cause ?? "No root cause is recorded."}</Prose>
              <Remedies remedies={remedies} />
            </Section>
            {results.map((result) => (
              <Answer
                key={`${result.arm} ${result.repeat}`}
                result={result}
                judgements={judgements.filter(
                  ({ arm, repeat }) => arm === result.arm && repeat === result.repeat,
                )}
              />
            ))}
          </div>
        </Page>
      )}
    </Loaded>
  );
}

function Answer(props: { result: Schemas["ResultRow"]; judgements: Schemas["JudgementRow"][] }) {
  const {
    arm,
    repeat,
    recommendation: answer,
    precedents,
    grades,
    prompt,
    raw_reply,
  } = props.result;
  const badges = props.judgements.map(({ grader, judgement }) => (
    <Badge key={grader} tone={MARKS[judgement].tone}>
      {MARKS[judgement].label} by {grader}
    </Badge>
  ));
  const remembered = `${count(props.result.memory_size, "incident")} in memory`;
  return (
    <Section title={repeat ? `${arm}, repeat ${repeat + 1}` : arm} aside={badges}>
      {answer.error ? (
        <ModelFailure failure={answer.error} />
      ) : (
        <Prose>{answer.likely_root_cause}</Prose>
      )}
      <p className="text-xs text-muted">
        <Facts items={[answer.category, `${answer.confidence} confidence`, remembered]} />
      </p>
      <Flags flags={answer.flags} />
      {precedents.length > 0 && (
        <Fold summary={count(precedents.length, "precedent")}>
          <Bullets
            items={precedents.map((id, at) => `${id}: ${GRADES[grades[at] ?? "low"].label}`)}
          />
        </Fold>
      )}
      {prompt && (
        <Fold summary={`Prompt and reply: ${cost(props.result)}`}>
          <ExchangeView exchange={{ prompt, raw_reply: raw_reply ?? "" }} />
        </Fold>
      )}
    </Section>
  );
}
