import type { ReplayReport } from "../../api/types";
import { count } from "../../lib/format";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Bullets, Fold } from "../../ui/Text";
import { Limits, Verdict } from "../Verdict";
import { Cases } from "./Cases";
import { Details } from "./Details";
import { ArmsPlot, EffectsPlot, GrowthPlot } from "./Plots";

export function ReplayReportView({ run, report }: { run: string; report: ReplayReport }) {
  const { leaks } = report;
  return (
    <>
      <Verdict verdict={report.verdict} reason={report.reason}>
        {report.lookup_test && (
          <Notice tone="warn" title="This is a lookup test.">
            Memory was allowed to hold the answers, so it says nothing of unseen incidents.
          </Notice>
        )}
        {report.retrospective && (
          <Notice tone="warn" title="This run is retrospective.">
            The symptoms were written once the cause was known. Live incidents will be harder.
          </Notice>
        )}
      </Verdict>
      <ArmsPlot report={report} />
      <EffectsPlot report={report} />
      <GrowthPlot report={report} />
      <Limits limits={report.limits} />
      <Cases run={run} report={report} />
      <Details report={report} />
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
