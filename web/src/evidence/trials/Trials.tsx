import { FlaskConical } from "lucide-react";
import { useParams } from "react-router";
import { useTrial, useTrials } from "../../api/trials";
import type { Schemas } from "../../api/types";
import { trialPath } from "../../app/paths";
import { count, dayAndTime, words } from "../../lib/format";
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

const facts = ({ created_at, design, proposer }: Report) => [
  dayAndTime(created_at),
  `${count(design.trials, "trial")} an arm`,
  `${design.sessions} sessions of ${count(design.runs, "run")}`,
  `proposer ${proposer}`,
];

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
                badge={VERDICTS[report.verdict]}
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

function TrialView({ report }: { report: Report }) {
  const arms = Object.entries(report.arms);
  const columns = [
    `Mean ${report.score_name}`,
    "Best",
    "Hold-out",
    "Bad runs",
    "Repeated failures",
    report.trap ?? "Trapped",
  ];
  const effects = Object.entries({
    "none (the verdict)": report.effect,
    ...report.secondary,
    "none, first session (a control)": report.control,
  });
  return (
    <Page title={`Trial of ${report.task}`} lead={<Facts items={facts(report)} />}>
      <Verdict verdict={report.verdict} reason={report.reason} />
      <Section title="After the first session">
        <Table
          label="Arms"
          columns={["Arm", ...columns, "Headroom"]}
          rows={arms.map(([name, arm]) => [...tallyRow(name, arm), score(arm.headroom)])}
        />
      </Section>
      <Section title="Learning curves" aside={`Mean ${report.score_name} of each run in turn`}>
        <Curves curves={arms.map(([name, arm]) => [name, arm.curve])} runs={report.design.runs} />
      </Section>
      <Section title="Memory against the other arms" aside={`On the ${words(report.grader)}`}>
        <Table
          label="Comparisons"
          columns={["Against", "Trials better", "Worse", "Points", "95% interval", "Test"]}
          rows={effects.map(([name, { better, worse, difference, interval, p_adjusted }]) => [
            ...[name, better, worse],
            ...[points(difference), span(interval), pValue(p_adjusted)],
          ])}
        />
      </Section>
      <Limits limits={report.limits} />
      <Section title="By session">
        <Table
          label="Sessions"
          columns={["Arm and session", ...columns]}
          rows={arms.flatMap(([name, arm]) =>
            arm.sessions.map((tally, at) => tallyRow(`${name} ${at + 1}`, tally)),
          )}
        />
      </Section>
    </Page>
  );
}
