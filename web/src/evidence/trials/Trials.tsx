import { FlaskConical } from "lucide-react";
import { Fragment } from "react";
import { useParams } from "react-router";
import { useTrial, useTrials } from "../../api/trials";
import type { Schemas } from "../../api/types";
import { trialPath } from "../../app/paths";
import { count, dayAndTime, number, words } from "../../lib/format";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/States";
import { Table } from "../../ui/Table";
import { Facts } from "../../ui/Text";
import { EvidencePage } from "../EvidencePage";
import { RunCard } from "../RunCard";
import { points, pValue, share, span, VERDICTS } from "../terms";
import { Limits, Verdict } from "../Verdict";
import { Curves } from "./Curves";

type Report = Schemas["TrialReport"];

const facts = ({ created_at, design, proposer, provenance }: Report) => [
  dayAndTime(created_at),
  `${count(design.trials, "trial")} an arm`,
  `${design.sessions} sessions of ${count(design.runs, "run")}`,
  `agent ${provenance?.agent ?? proposer}`,
];

/** An unfinished trial has no verdict, so it is labelled by what became of it. */
function badge({ progress, verdict }: Report) {
  if (!progress || progress.state === "finished") return VERDICTS[verdict];
  if (progress.state === "running") return { label: "Running", tone: "accent" } as const;
  const label = progress.reason === "interrupted" ? "Interrupted" : "Paused";
  return { label, tone: "warn" } as const;
}

export function TrialsPage() {
  const trials = useTrials();
  return (
    <EvidencePage>
      <Loaded query={trials}>
        {({ items }) =>
          items.length ? (
            items.map((report) => (
              <RunCard
                key={report.run_id}
                to={trialPath(report.run_id)}
                title={`Trial of ${report.task}`}
                badge={badge(report)}
                facts={facts(report)}
                reason={report.reason}
              />
            ))
          ) : (
            <Empty icon={FlaskConical} title="No trial yet">
              A trial asks whether an agent that comes back to a project does better for
              remembering. Start one with <code>oncall trial run --task quirk --out quirk</code>.
            </Empty>
          )
        }
      </Loaded>
    </EvidencePage>
  );
}

export function TrialPage() {
  const id = useParams().id ?? "";
  const trial = useTrial(id);
  return <Loaded query={trial}>{(report) => <TrialView report={report} />}</Loaded>;
}

const score = (value: number | null) => value?.toFixed(3) ?? "–";

const tallyRow = (name: string, tally: Schemas["Tally"]) => [
  name,
  ...[tally.mean_score, tally.best_score, tally.holdout].map(score),
  share(tally.bad_runs),
  tally.repeated_failures,
  share(tally.trapped),
];

const FINDINGS = {
  helps: "better",
  hurts: "worse",
  no_meaningful_effect: "no real difference",
  inconclusive: "inconclusive",
};

const effectRow = (name: string, effect: Schemas["Effect"]) => [
  <span key="name" className="block min-w-36 whitespace-normal">
    {name}
  </span>,
  effect.better,
  effect.worse,
  effect.events ? points(effect.difference) : "–",
  effect.events ? span(effect.interval) : "–",
  effect.doubt === "missing_answers"
    ? "no verdict"
    : `${FINDINGS[effect.verdict]}, ${pValue(effect.p_adjusted)}`,
];

const costRow = ([name, arm]: [string, Schemas["TrialArmReport"]]) => [
  name,
  ...[arm.cost.input_tokens, arm.cost.output_tokens].map((tokens) =>
    tokens ? number(tokens) : "–",
  ),
  arm.cost.seconds.toFixed(1),
  arm.given_notes ? arm.memory_seconds.toFixed(1) : "–",
  share(arm.failures),
  arm.given_notes ? share(arm.given_notes) : "–",
];

/** A table without the columns that hold nothing, such as the hold-out of a task that has none. */
function FilledTable({ columns, rows, ...rest }: React.ComponentProps<typeof Table>) {
  const filled = (_: unknown, at: number) => rows.some((row) => row[at] !== "–");
  return (
    <Table
      {...rest}
      columns={columns.filter(filled)}
      rows={rows.map((row) => row.filter(filled))}
    />
  );
}

function Unfinished({ report }: { report: Report }) {
  const { progress } = report;
  if (!progress || progress.state === "finished") return null;
  return (
    <Notice tone={badge(report).tone} role="status" title={`${badge(report).label}.`}>
      {share(report.finished)} runs are made.{" "}
      {progress.state === "paused" && `${progress.message} Run the same command to resume.`}
    </Notice>
  );
}

function TrialView({ report }: { report: Report }) {
  const arms = Object.entries(report.arms);
  const columns = [
    `Mean ${report.score_name}`,
    "Best",
    "Hold-out",
    "Bad runs",
    "Repeated mistakes",
    "Trapped",
  ];
  const memory = report.design.arms[0] ?? "memory";
  return (
    <Page title={`Trial of ${report.task}`} lead={<Facts items={facts(report)} />}>
      <Unfinished report={report} />
      <Verdict verdict={report.verdict} reason={report.reason}>
        {report.warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
      </Verdict>
      <Section title="After the first session">
        <FilledTable
          label="Arms"
          columns={["Arm", ...columns, "Headroom"]}
          rows={arms.map(([name, arm]) => [...tallyRow(name, arm), score(arm.headroom)])}
        />
      </Section>
      <Section title="Learning curves" aside={`Mean ${report.score_name} of each run in turn`}>
        <Curves curves={arms.map(([name, arm]) => [name, arm.curve])} runs={report.design.runs} />
      </Section>
      <Section title="Arm against arm" aside={`On the ${words(report.grader)}`}>
        <FilledTable
          label="Comparisons"
          columns={["Comparison", "Trials better", "Worse", "Points", "95% interval", "Finding"]}
          rows={[
            effectRow(`${memory} against none (the verdict)`, report.effect),
            ...report.comparisons.map((one) =>
              effectRow(`${one.arm} against ${one.against}`, one.effect),
            ),
            effectRow(`${memory} against none, first session (a control)`, report.control),
          ]}
        />
        <p className="text-sm text-muted">
          In every row but the first and the last, p has Holm's correction.
        </p>
      </Section>
      <Section title="Cost and failures" aside="In all sessions">
        <FilledTable
          label="Costs"
          columns={[
            "Arm",
            "Tokens in",
            "Tokens out",
            "Seconds",
            "Of which in memory",
            "Failed",
            "Given notes",
          ]}
          rows={arms.map(costRow)}
        />
      </Section>
      <Limits limits={report.limits} />
      <Section title="By session">
        <FilledTable
          label="Sessions"
          columns={["Arm and session", ...columns]}
          rows={arms.flatMap(([name, arm]) =>
            arm.sessions.map((tally, at) => tallyRow(`${name} ${at + 1}`, tally)),
          )}
        />
      </Section>
      <Section title="What the headings mean">
        <dl className="grid gap-x-5 gap-y-1 text-sm sm:grid-cols-[max-content_1fr]">
          {Object.entries(report.terms).map(([term, meaning]) => (
            <Fragment key={term}>
              <dt className="font-medium">{term}</dt>
              <dd className="text-muted">{meaning}</dd>
            </Fragment>
          ))}
        </dl>
      </Section>
    </Page>
  );
}
