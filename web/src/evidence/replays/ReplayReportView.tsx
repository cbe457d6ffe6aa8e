import { Link } from "react-router";
import type { ReplayReport } from "../../api/types";
import { count } from "../../lib/format";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Bullets, Fold } from "../../ui/Text";
import { Limits } from "../Verdict";
import { Cases } from "./Cases";
import { Details } from "./Details";
import { Repeats, Timeline } from "./History";
import { Graders, Overview } from "./Overview";
import { AnyCausePlot, EffectsPlot, GrowthPlot } from "./Plots";

interface Props {
  run: string;
  report: ReplayReport;
  /** People are grading, so nothing may show which arm gave which answer. */
  blind: boolean;
}

export function ReplayReportView({ run, report, blind }: Props) {
  const { leaks } = report;
  const scored = report.cases.length > 0 && report.standing === "verdict";
  return (
    <>
      <Overview run={run} report={report} />
      <Graders run={run} report={report} />
      {scored && <AnyCausePlot report={report} />}
      {scored && <EffectsPlot report={report} />}
      <Repeats repeats={report.repeated} />
      <p className="text-sm text-muted">
        For what recurs and what it cost, see{" "}
        <Link to="/history/insights" className="link">
          Insights
        </Link>
        .
      </p>
      {blind && <Notice>The answers are held back until they are graded.</Notice>}
      {scored && <Cases run={run} report={report} />}
      {!blind && <Timeline run={run} days={report.timeline} />}
      {scored && <GrowthPlot report={report} />}
      {scored && <Details report={report} />}
      <Limits limits={report.limits.filter((limit) => !report.warnings.includes(limit))} />
      {leaks.length > 0 && (
        <Section title="Leaks">
          <Fold summary={`The audit found ${count(leaks.length, "leak")}`}>
            <Bullets items={leaks.map((leak) => `${leak.case} (${leak.kind}): ${leak.detail}`)} />
          </Fold>
        </Section>
      )}
    </>
  );
}
