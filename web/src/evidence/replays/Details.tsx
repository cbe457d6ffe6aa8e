import type { ReplayReport, Schemas } from "../../api/types";
import { count, number, seconds } from "../../lib/format";
import { Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Bullets } from "../../ui/Text";
import { share } from "../terms";

type Measure = (arm: Schemas["ArmReport"]) => Schemas["Count"] | string | number | null | undefined;

const MEASURES: Record<string, Measure> = {
  "Correct, cause seen before": (arm) => arm.recurring,
  "Correct, new cause": (arm) => arm.new,
  "Correct, proposed repeat": (arm) => arm.proposed_recurring,
  "Correct, no repeat proposed": (arm) => arm.proposed_new,
  "Given a past incident": (arm) => arm.given,
  "Correct at high confidence": (arm) => arm.by_confidence.high,
  "Correct at medium confidence": (arm) => arm.by_confidence.medium,
  "Correct at low confidence": (arm) => arm.by_confidence.low,
  "Wrong answers with a caution": (arm) => arm.cautioned_wrong,
  "Right answers with a caution": (arm) => arm.cautioned_right,
  "First precedent is the same problem": (arm) => arm.retrieval?.first,
  "Same problem in the first five": (arm) => arm.retrieval?.top_five,
  "Unlinked cases given a direct match": (arm) => arm.retrieval?.unlinked_direct,
  "Stable across repeats": (arm) => arm.stable,
  "Advised a remedy that had failed": (arm) => arm.failed_remedies,
  "Invented specifics": (arm) => arm.invented_specifics,
  "Partly right": (arm) => arm.partial,
  Abstained: (arm) => arm.abstained,
  Failed: (arm) => arm.failed,
  Unfinished: (arm) => arm.unfinished,
  Ungraded: (arm) => arm.ungraded,
  Tokens: (arm) => arm.cost.input_tokens + arm.cost.output_tokens,
  "Median time": ({ cost }) => (cost.median_seconds === null ? null : seconds(cost.median_seconds)),
};

function cell(value: ReturnType<Measure>): string {
  if (value === null || value === undefined) return "–";
  if (typeof value === "object") return share(value);
  return typeof value === "number" ? number(value) : value;
}

export function Details({ report }: { report: ReplayReport }) {
  const arms = Object.values(report.arms);
  const rows = Object.entries(MEASURES)
    .map(([name, measure]) => [name, ...arms.map((arm) => cell(measure(arm)))])
    .filter((row) => row.slice(1).some((text) => text !== "–" && text !== "0"));
  const controls = controlSentences(report);
  return (
    <Section title="In detail">
      <Table
        label="Measures by arm"
        columns={["Measure", ...Object.keys(report.arms)]}
        rows={rows}
      />
      {controls.length > 0 && <Bullets items={controls} />}
    </Section>
  );
}

function controlSentences({ noise_floor, poisoning, agreement, unusable }: ReplayReport): string[] {
  return [
    noise_floor &&
      `Noise floor: asked twice without memory, ${share(noise_floor.flipped)} answers were correct only once.`,
    poisoning?.misled.total &&
      `With swapped causes in memory, ${share(poisoning.misled)} answers that the baseline got right went wrong.`,
    ...agreement.map(
      ({ first, second, agreed, total }) =>
        `The ${first} and ${second} graders agree on ${share({ count: agreed, total })} answers.`,
    ),
    ...Object.entries(unusable).map(
      ([reason, records]) => `${count(records, "record")} left out: ${reason}.`,
    ),
  ].filter((sentence) => typeof sentence === "string");
}
