import { ForRole } from "../../access/ForRole";
import { useChooseGrader, useResumeReplay } from "../../api/replays";
import type { ReplayReport, Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { TONES } from "../../ui/Badge";
import { Button, ButtonLink, buttonClass } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Part, Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Bullets } from "../../ui/Text";
import { GRADERS, share, standingOf, VERDICTS } from "../terms";
import { ArmsPlot } from "./Plots";

interface Props {
  run: string;
  report: ReplayReport;
}

/** The first screen: what was found, and what to do next. */
export function Overview({ run, report }: Props) {
  const resume = useResumeReplay(run);
  const retry = (
    <Button small busy={resume.isPending} onClick={() => resume.mutate({ retry_failed: true })}>
      Retry
    </Button>
  );
  const actions: Partial<Record<Schemas["NextStep"]["kind"], React.ReactNode>> = {
    retry,
    judge: retry,
    grade: (
      <ButtonLink small look="primary" to={`${replayPath(run)}/grading`}>
        Start grading
      </ButtonLink>
    ),
    label: (
      <ButtonLink small to="/evidence/labels">
        Start labelling
      </ButtonLink>
    ),
    confirm: (
      <a href="#repeats" className={buttonClass({ small: true })}>
        Go to the repeats
      </a>
    ),
  };
  const reason = <p className="max-w-4xl leading-relaxed">{report.reason}</p>;
  const unlabelled = report.standing === "unlabelled";
  return (
    <section aria-label="Verdict" className="card overflow-hidden">
      <h2 className={`px-4 py-3 text-xl font-semibold sm:px-5 ${TONES[standingOf(report).tone]}`}>
        {report.headline}
      </h2>
      <div className="space-y-3 px-4 py-3 sm:px-5 sm:py-4">
        {report.finding ? (
          <>
            <p className="max-w-4xl text-lg leading-relaxed">{report.finding}</p>
            <ArmsPlot report={report} />
            <p className="max-w-4xl text-sm text-muted">Bars are 95% intervals. {report.reason}</p>
          </>
        ) : (
          !unlabelled && reason
        )}
        <Bullets items={report.summary} />
        {unlabelled && reason}
        {report.warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
        {report.next_steps.length > 0 && (
          <Part title="What to do next">
            <ul className="space-y-1.5 text-sm">
              {report.next_steps.map(({ kind, text }) => (
                <li key={kind} className="flex flex-wrap items-center gap-x-3 gap-y-1">
                  {text} <ForRole least="responder">{actions[kind]}</ForRole>
                </li>
              ))}
            </ul>
          </Part>
        )}
        <ErrorNotice error={resume.error} title="Not retried." />
      </div>
    </section>
  );
}

export function Graders({ run, report }: Props) {
  const choose = useChooseGrader(run);
  if (report.verdicts.length < 2) return null;
  const right = ({ correct, total }: Schemas["Score"]) => share({ count: correct, total });
  return (
    <Section title="The verdict by each grader">
      <Table
        label="Verdicts"
        columns={["Grader", "Verdict", "With memory", "Baseline", "The report"]}
        rows={report.verdicts.map(({ grader, verdict, memory, against, baseline, ungraded }) => [
          GRADERS[grader],
          ungraded ? `${ungraded} still ungraded` : VERDICTS[verdict].label,
          ungraded ? "–" : right(memory),
          ungraded ? "–" : `${right(against)} (${baseline})`,
          grader === report.grader ? (
            "Follows this one"
          ) : (
            <ForRole least="responder">
              <Button small busy={choose.isPending} onClick={() => choose.mutate({ grader })}>
                Follow this one
              </Button>
            </ForRole>
          ),
        ])}
      />
      <ErrorNotice error={choose.error} />
    </Section>
  );
}
