import type { ReactNode } from "react";
import type { Draft } from "../lib/draft";
import { TextArea, TextField } from "../ui/Field";
import { Section } from "../ui/Page";
import { Fold } from "../ui/Text";
import type { RecordForm } from "./record";
import { RemediesEditor } from "./RemediesEditor";
import { ReportFields } from "./ReportFields";

interface Props {
  draft: Draft<RecordForm>;
  /** Shown under the cause and under the remedies: text that a person may choose to take over. */
  offers?: { cause?: ReactNode; remedies?: ReactNode };
}

export function RecordFields({ draft, offers }: Props) {
  const { value, update } = draft;
  const field = (name: Exclude<keyof RecordForm, "remedies">) => ({
    value: value[name],
    onChange: (text: string) => update({ [name]: text }),
  });
  return (
    <>
      <Section title="What was seen">
        <ReportFields {...draft} />
      </Section>
      <Section title="What it was">
        <TextArea label="Root cause" {...field("root_cause")} />
        {offers?.cause}
        <Fold summary="Category, times, write-up and links">
          <div className="grid gap-3 sm:grid-cols-2">
            <TextField label="Category" placeholder="The kind of cause" {...field("category")} />
            <TextField
              label="Recurrence of"
              placeholder="An earlier incident's id"
              {...field("duplicate_of")}
            />
            <TextField label="Start (UTC)" type="datetime-local" {...field("occurred_at")} />
            <TextField label="End (UTC)" type="datetime-local" {...field("resolved_at")} />
          </div>
          <TextArea
            label="Contributing factors"
            placeholder="One on each line"
            rows={2}
            {...field("contributing_factors")}
          />
          <TextArea label="Tags" placeholder="One on each line" rows={2} {...field("tags")} />
          <TextArea label="Write-up" rows={5} {...field("narrative")} />
          <TextField label="Link to the original" inputMode="url" {...field("source_url")} />
        </Fold>
      </Section>
      <Section title="What was tried" aside="Failures warn the next person">
        <RemediesEditor remedies={value.remedies} onChange={(remedies) => update({ remedies })} />
        {offers?.remedies}
      </Section>
    </>
  );
}
