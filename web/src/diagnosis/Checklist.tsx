import type { Recommendation } from "../api/types";
import { WithCitations } from "../records/IncidentLink";
import { Checkbox } from "../ui/Field";
import { Section } from "../ui/Page";
import { Flags } from "./Flags";
import { bare, placeFlags } from "./placement";
import { useTicks } from "./ticks";

/** The answer's steps, to tick off. */
export function Checklist({
  diagnosisId,
  answer,
}: {
  diagnosisId: string;
  answer: Recommendation;
}) {
  const { done, tick } = useTicks(diagnosisId);
  const flags = placeFlags(answer).steps;
  if (!answer.runbook.length) return null;
  return (
    <Section title="Steps" aside={`${done.length} of ${answer.runbook.length} done`}>
      <ol>
        {answer.runbook.map((step, index) => (
          <li key={index}>
            <Checkbox checked={done.includes(index)} onChange={(on) => tick(index, on)}>
              <span
                className={`whitespace-pre-wrap ${done.includes(index) ? "text-muted line-through" : ""}`}
              >
                <WithCitations text={bare(step, flags[index])} ids={answer.citations} />
              </span>
            </Checkbox>
            <div className="pl-7.5 *:mt-0 *:mb-1.5">
              <Flags flags={flags[index]} />
            </div>
          </li>
        ))}
      </ol>
    </Section>
  );
}
