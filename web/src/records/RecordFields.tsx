import type { ReactNode } from "react";
import { TRIGGERS } from "../review/terms";
import { Select, TextArea, TextField } from "../ui/Field";
import { Section } from "../ui/Page";
import { Fold } from "../ui/Text";
import { ActionItemsEditor } from "./ActionItemsEditor";
import { UNCONFIRMED, type RecordForm } from "./record";
import type { RecordDraft } from "./RecordDraft";
import { RemediesEditor } from "./RemediesEditor";
import { ReportFields } from "./ReportFields";

interface Props {
  draft: RecordDraft;
  /** Shown under the cause and under the remedies: text that a person may choose to take over. */
  offers?: { cause?: ReactNode; remedies?: ReactNode };
}

/** The choices of a trigger. A proposal is one of its own, so that picking the same confirms it. */
function triggers(stored: string) {
  const proposal = Object.entries(TRIGGERS).find(([name]) => UNCONFIRMED + name === stored);
  return {
    "": "Not known",
    ...(proposal && { [stored]: `${proposal[1]} (not confirmed)` }),
    ...TRIGGERS,
  };
}

export function RecordFields({ draft, offers }: Props) {
  const { value, update } = draft;
  const field = (name: Exclude<keyof RecordForm, "remedies" | "action_items">) => ({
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
        <div className="grid gap-3 sm:grid-cols-2">
          <Select label="Trigger" options={triggers(draft.stored.trigger)} {...field("trigger")} />
          <TextField
            label="Users affected for (minutes)"
            type="number"
            min={0}
            {...field("impact_minutes")}
          />
        </div>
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
      <Section title="What is left to do">
        <ActionItemsEditor
          items={value.action_items}
          onChange={(action_items) => update({ action_items })}
        />
      </Section>
    </>
  );
}
