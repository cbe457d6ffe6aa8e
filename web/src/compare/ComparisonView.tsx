import type { Comparison } from "../api/types";
import { wholePrompt } from "../diagnosis/ExchangeView";
import { Grounds } from "../diagnosis/Grounds";
import { RecentChanges } from "../diagnosis/RecentChanges";
import { MatchingRunbooks } from "../runbooks/Steps";
import { LineDiff } from "../ui/Diff";
import { Part, Section } from "../ui/Page";
import { Fold, Verbatim } from "../ui/Text";
import { SideBySide } from "./SideBySide";

export function ComparisonView({ comparison }: { comparison: Comparison }) {
  return (
    <>
      <Section title="What memory changed">
        <p className="leading-relaxed max-sm:text-sm">{comparison.contrast_summary}</p>
      </Section>
      <SideBySide comparison={comparison} />
      <RecentChanges changes={comparison.changes} />
      <MatchingRunbooks runbooks={comparison.runbooks} />
      <Grounds found={comparison} answer={comparison.with_memory} />
      <Prompts comparison={comparison} />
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
