import { Upload } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { usePlan, useStartReplay } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { useDraft } from "../../lib/draft";
import { count, number } from "../../lib/format";
import { readText } from "../../lib/readText";
import { Button } from "../../ui/Button";
import { Checkbox, Select, TextField } from "../../ui/Field";
import { FileButton } from "../../ui/Files";
import { Form } from "../../ui/Form";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Loaded } from "../../ui/States";
import { Bullets } from "../../ui/Text";
import { GRADERS, tokenCap } from "../terms";

const SPLITS = {
  time: "By time: only the past is known",
  group: "By event",
  novel: "The most unusual incidents",
};
const ALL_ARMS = [
  ...["memory", "none", "none_again", "placebo", "keyword", "full_history", "prior", "poisoned"],
  ...["no_recall", "no_reflect", "no_trap_boost", "no_signature"],
] as Schemas["NewReplay"]["arms"];

export function NewReplay() {
  const navigate = useNavigate();
  const { value, update } = useDraft("replay", {
    split: "time",
    grader: "",
    all: false,
    cap: "",
    batch: false,
  });
  const [reports, setReports] = useState<{ name: string; text: string }>();
  const design = {
    split: value.split,
    grader: (value.grader || undefined) as Schemas["NewReplay"]["grader"],
    arms: value.all ? ALL_ARMS : undefined,
  };
  const plan = usePlan(design);
  const start = useStartReplay((id) => navigate(replayPath(id)));
  const submit = () =>
    start.mutate({
      ...design,
      batch: value.batch,
      reports: reports?.text,
      max_tokens: value.batch ? null : tokenCap(value.cap),
    });
  const choose = async ([file]: File[]) =>
    file && setReports({ name: file.name, text: await readText(file) });
  return (
    <Section title="A new replay">
      <Form className="space-y-3" busy={start.isPending} onSubmit={submit}>
        <Select
          label="Split"
          options={SPLITS}
          value={value.split}
          onChange={(split) => update({ split })}
        />
        <Select
          label="Grader"
          options={{ "": "The first that is usable", ...GRADERS }}
          value={value.grader}
          onChange={(grader) => update({ grader })}
        />
        {!value.batch && (
          <TextField
            label="Pause after this many tokens"
            type="number"
            min={1}
            placeholder="No cap"
            value={value.cap}
            onChange={(cap) => update({ cap })}
          />
        )}
        <Checkbox checked={value.all} onChange={(all) => update({ all })}>
          Run every control and ablation
        </Checkbox>
        <Checkbox checked={value.batch} onChange={(batch) => update({ batch })}>
          Call no model: use batch files
        </Checkbox>
        {reports ? (
          <p className="text-sm">
            Asks only the reports in {reports.name}.{" "}
            <Button small onClick={() => setReports(undefined)}>
              Remove
            </Button>
          </p>
        ) : (
          <FileButton icon={Upload} onFiles={(files) => void choose(files)}>
            Use first reports from a file
          </FileButton>
        )}
        {!reports && (
          <Loaded query={plan}>{(found) => <Outlook plan={found} asked={value.grader} />}</Loaded>
        )}
        <ErrorNotice error={start.error} title="Not started." />
        <Button type="submit" look="primary" busy={start.isPending}>
          Start the replay
        </Button>
      </Form>
    </Section>
  );
}

function Outlook({ plan, asked }: { plan: Schemas["Plan"]; asked: string }) {
  const chosen = plan.graders.find(({ grader }) => grader === (asked || plan.grader));
  if (chosen && !chosen.usable && chosen.cost) {
    return (
      <Notice title={`${count(plan.records, "record")}, and no labels yet.`}>
        The replay will show what recurs, what it cost, and what the co-pilot would have said each
        day. It proposes repeats, and a verdict follows once you confirm some.
      </Notice>
    );
  }
  if (!chosen?.usable) {
    const missing = (chosen ? [chosen] : plan.graders).flatMap(({ missing }) =>
      missing.slice(0, 1),
    );
    return (
      <Notice tone="warn" title="This cannot reach a verdict yet.">
        <Bullets items={[...new Set(missing)]} />
      </Notice>
    );
  }
  const { cases, events, detectable, cost, arms } = chosen;
  const facts = [
    `${count(cases, "case")} in ${count(events, "event")}, of ${count(plan.records, "record")}.`,
    detectable
      ? `Enough to find an effect of ${Math.round(detectable * 100)} points or more.`
      : "Too few to show any effect.",
    // With more cases than are clean, a model's drafts will be asked in place of those that leak.
    cases <= plan.clean &&
      plan.clean < plan.cases &&
      `${count(plan.cases - plan.clean, "case")} leak, and count towards no verdict.`,
    `Arms: ${arms.join(", ")}.`,
    cost?.calls
      ? `${count(cost.calls, "model call")}, about ${number(cost.tokens)} tokens.`
      : false,
    ...chosen.missing,
  ];
  return <Bullets items={facts.filter(Boolean)} />;
}
