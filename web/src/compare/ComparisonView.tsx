import type { Comparison } from "../api/types";
import { wholePrompt } from "../diagnosis/ExchangeView";
import { Precedents } from "../diagnosis/Precedents";
import { RecentChanges } from "../diagnosis/RecentChanges";
import { day } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { OUTCOMES } from "../records/terms";
import { MatchingRunbooks } from "../runbooks/Steps";
import { LineDiff } from "../ui/Diff";
import { Notice } from "../ui/Notice";
import { Part, Section } from "../ui/Page";
import { Bullets, Fold, Verbatim } from "../ui/Text";
import { SideBySide } from "./SideBySide";

export function ComparisonView({ comparison }: { comparison: Comparison }) {
  const repeats = comparison.baseline_repeats;
  return (
    <>
      <Section title="What memory changed">
        <p className="leading-relaxed max-sm:text-sm">{comparison.contrast_summary}</p>
        {repeats.length > 0 && (
          <Notice tone="bad" title="Without memory, the model advises what failed before:">
            <Bullets
              items={repeats.map((remedy) => (
                <>
                  {remedy.action} ({OUTCOMES[remedy.outcome].label.toLowerCase()} in{" "}
                  <IncidentLink id={remedy.incident_id} />, {day(remedy.occurred_at)})
                </>
              ))}
            />
          </Notice>
        )}
      </Section>
      <SideBySide comparison={comparison} />
      <RecentChanges changes={comparison.changes} />
      <MatchingRunbooks runbooks={comparison.runbooks} />
      <Prompts comparison={comparison} />
      <Precedents recall={comparison} wide />
    </>
  );
}

function Prompts({ comparison }: { comparison: Comparison }) {
  const { with_memory_exchange: remembering, without_memory_exchange: baseline } = comparison;
  if (!remembering || !baseline) return null;
  const before = wholePrompt(baseline);
  const after = wholePrompt(remembering);
  return (
    <Section title="The two prompts" aside="Lines marked + were sent only with memory">
      {before === after ? (
        <p className="text-sm">
          The prompts are identical, so any difference between the answers is chance.
        </p>
      ) : (
        <LineDiff label="Difference between the prompts" before={before} after={after} />
      )}
      <Fold summary="Whole prompts and raw replies">
        <div className="grid gap-3 md:grid-cols-2">
          {Object.entries({
            "Prompt with memory": after,
            "Prompt without memory": before,
            "Reply with memory": remembering.raw_reply,
            "Reply without memory": baseline.raw_reply,
          }).map(([title, text]) => (
            <Part key={title} title={title}>
              <Verbatim label={title} text={text || "(empty)"} />
            </Part>
          ))}
        </div>
      </Fold>
    </Section>
  );
}
