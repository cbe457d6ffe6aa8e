import { Link, useParams } from "react-router";
import { useCase } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { cost, ExchangeView } from "../../diagnosis/ExchangeView";
import { Flags } from "../../diagnosis/Flags";
import { GRADES, POSSIBLE } from "../../diagnosis/terms";
import { count, day } from "../../lib/format";
import { useAddressQuery } from "../../lib/query";
import { IncidentLink } from "../../records/IncidentLink";
import { Remedies } from "../../records/Remedies";
import { SeenView } from "../../records/SeenView";
import { Badge } from "../../ui/Badge";
import { Notice } from "../../ui/Notice";
import { Page, Part, Section } from "../../ui/Page";
import { Loaded } from "../../ui/States";
import { Bullets, Facts, Fold, Prose } from "../../ui/Text";
import { CORRECTNESS } from "../terms";

type Case = Schemas["ReplayCase"];

export function CasePage() {
  const id = useParams().id ?? "";
  const found = useCase(id, useAddressQuery().get("id"));
  return <Loaded query={found}>{(data) => <CaseView run={id} found={data} />}</Loaded>;
}

function CaseView({ run, found }: { run: string; found: Case }) {
  const { case: name, seen, drafted_by, root_cause, quoted_cause, write_up, ...truth } = found.case;
  const back = (
    <Link to={replayPath(run)} className="link">
      Back to the replay
    </Link>
  );
  const facts = [seen.service, day(seen.occurred_at), <IncidentLink id={name} />, back];
  return (
    <Page compact title={found.mentions[name]?.title ?? seen.title} lead={<Facts items={facts} />}>
      {found.leak && (
        <Notice tone="warn" title="This case leaks.">
          {found.leak}
        </Notice>
      )}
      <div className="grid items-start gap-4 md:grid-cols-2">
        <Section title="What was asked" aside={drafted_by && `Model-written, by ${drafted_by}`}>
          {drafted_by && <p className="text-sm font-medium">{seen.title}</p>}
          <SeenView seen={seen} />
        </Section>
        <Section title="What it was" aside={truth.category}>
          <Prose>
            {root_cause ?? (quoted_cause ? `“${quoted_cause}”` : "No cause is recorded.")}
          </Prose>
          <Remedies remedies={truth.remedies} />
          <Records
            title="The same problem as"
            ids={truth.same_problem.slice(0, 10)}
            found={found}
          />
          {write_up && (
            <Fold summary="The write-up">
              <Prose>{write_up}</Prose>
            </Fold>
          )}
        </Section>
        {found.results.map((result) => (
          <Answer key={`${result.arm} ${result.repeat}`} result={result} found={found} />
        ))}
      </div>
    </Page>
  );
}

function Records(props: {
  title: string;
  ids: string[];
  found: Case;
  note?: (id: string) => string;
}) {
  if (!props.ids.length) return null;
  const items = props.ids.map((id) => (
    <>
      <IncidentLink id={id}>{props.found.mentions[id]?.title}</IncidentLink>{" "}
      <span className="text-xs text-muted">
        <Facts items={[id, props.note?.(id)]} />
      </span>
    </>
  ));
  return (
    <Part title={props.title}>
      <Bullets items={items} />
    </Part>
  );
}

function Answer({ result, found }: { result: Schemas["ResultRow"]; found: Case }) {
  const { arm, repeat, status, recommendation: answer, precedents, prompt, raw_reply } = result;
  const judgements = found.judgements.filter((one) => one.arm === arm && one.repeat === repeat);
  const given = result.given ?? [];
  const withheld = precedents.filter((id) => !given.includes(id));
  const leads = answer.leads.flatMap((lead) => lead.citations);
  const note = (id: string) => {
    const grade = result.grades[precedents.indexOf(id)] ?? "low";
    const [cited, lead] = [answer.citations.includes(id), leads.includes(id)];
    const { label } = grade === "low" && (cited || lead) ? POSSIBLE : GRADES[grade];
    return [label, cited && "cited", lead && "offered as a lead"].filter(Boolean).join(", ");
  };
  const badges = judgements
    .filter(({ judgement }) => status === "ok" && judgement !== "failed")
    .map(({ grader, judgement }) => (
      <Badge key={grader} tone={CORRECTNESS[judgement].tone}>
        {CORRECTNESS[judgement].label} by {grader}
      </Badge>
    ));
  const facts = [
    answer.category,
    status === "ok" && `${answer.confidence} confidence`,
    result.memory_size > 0 && `${count(result.memory_size, "incident")} in memory`,
  ];
  return (
    <Section
      title={repeat ? `${arm}, repeat ${repeat + 1}` : arm}
      aside={status === "ok" ? badges : <Badge>{CORRECTNESS[status].label}</Badge>}
    >
      {answer.error && <Notice tone="bad">{answer.error.message}</Notice>}
      {status === "abstained" && (
        <Prose>It gave no answer: nothing in memory was close enough.</Prose>
      )}
      {status === "ok" && <WholeAnswer answer={answer} />}
      <p className="text-xs text-muted">
        <Facts items={facts} />
      </p>
      <Flags flags={answer.flags} />
      {judgements.some(({ reason }) => reason) && (
        <Part title="Why it was graded so">
          <Bullets
            items={judgements
              .filter(({ reason }) => reason)
              .map(({ grader, by, reason }) => `${grader}${by ? ` (${by})` : ""}: ${reason}`)}
          />
        </Part>
      )}
      <Records
        title={prompt ? "Given to the model" : "Shown"}
        ids={given}
        found={found}
        note={note}
      />
      {!given.length && <p className="text-sm text-muted">It was given no past incident.</p>}
      {withheld.length > 0 && (
        <Fold summary={`${count(withheld.length, "other")} found, and withheld`}>
          <Records title="Withheld" ids={withheld} found={found} note={note} />
        </Fold>
      )}
      {prompt && (
        <Fold summary={`Prompt and reply${result.usage.input_tokens ? `: ${cost(result)}` : ""}`}>
          <ExchangeView exchange={{ prompt, raw_reply: raw_reply ?? "" }} />
        </Fold>
      )}
    </Section>
  );
}

function WholeAnswer({ answer }: { answer: Schemas["Recommendation"] }) {
  const parts = {
    Check: answer.check ? [answer.check] : [],
    Fix: answer.recommended_fix ? [answer.recommended_fix] : [],
    "Do not": answer.avoid.map(({ action }) => action),
    Steps: answer.runbook,
    "Other causes": answer.leads.flatMap(({ cause }) => cause ?? []),
  };
  return (
    <>
      <Prose>{answer.likely_root_cause}</Prose>
      {Object.entries(parts).map(
        ([title, items]) =>
          items.length > 0 && (
            <Part key={title} title={title}>
              <Bullets items={items} />
            </Part>
          ),
      )}
    </>
  );
}
