import type { Ref } from "react";
import { SavedEarlier } from "../api/client";
import { useUpdate } from "../api/live";
import type { Body, Outcome } from "../api/types";
import { useDraft } from "../lib/draft";
import { AuthorField, useAuthor } from "../records/author";
import { LogsField } from "../records/LogsField";
import { OUTCOMES } from "../records/terms";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { TextArea, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Fold } from "../ui/Text";

const OPTIONS = Object.entries(OUTCOMES).map(([value, term]) => ({
  value: value as Outcome,
  ...term,
}));
const EMPTY = { text: "", logs: "", action: "", outcome: "UNVERIFIED" as Outcome };

type Update = Body<"/api/incidents/{id}/updates">;

interface Props {
  id: string;
  noteRef: Ref<HTMLTextAreaElement>;
  /** Nothing can be added, so the form is shown only while it holds unsent text. */
  closed: boolean;
}

export function UpdateForm({ id, noteRef, closed }: Props) {
  const draft = useDraft(`update.${id}`, EMPTY);
  const clearSent = ({ text, logs, remedies }: Update) =>
    draft.clearSent({ ...EMPTY, text: text ?? "", logs: logs ?? "", ...remedies?.[0] });
  const update = useUpdate(id, useAuthor(), clearSent);
  const onError = (error: Error) => {
    if (error instanceof SavedEarlier && error.body) clearSent(error.body);
  };
  const { text, logs, action, outcome } = draft.value;
  const remedies = action.trim() ? [{ action, outcome }] : [];
  if (closed && !draft.dirty) return null;
  const logsField = (
    <LogsField
      value={logs}
      lost={draft.lost.includes("logs")}
      onChange={(logs) => draft.update({ logs })}
    />
  );
  return (
    <Section title="Add to the timeline">
      <Form
        className="space-y-3"
        busy={update.isPending}
        onSubmit={() => update.mutate({ text, logs, remedies }, { onError })}
      >
        <TextArea
          ref={noteRef}
          label="Note"
          placeholder="What do you see or suspect?"
          rows={2}
          required={!logs && !remedies.length}
          value={text}
          onChange={(text) => draft.update({ text })}
        />
        <TextField
          label="What you tried"
          value={action}
          onChange={(action) => draft.update({ action })}
        />
        {remedies.length > 0 && (
          <Choice
            label="Outcome"
            options={OPTIONS}
            value={outcome}
            onChange={(outcome) => draft.update({ outcome })}
          />
        )}
        <Fold summary={logs || draft.lost.length ? "Logs to add" : "Add logs"}>{logsField}</Fold>
        <AuthorField />
        <ErrorNotice error={update.error} title="Not saved." />
        {update.data && update.data.incident.id !== id && (
          <Notice tone="good" role="status">
            Added to {update.data.incident.id}.
          </Notice>
        )}
        <Button type="submit" look="primary" busy={update.isPending}>
          Add
        </Button>
      </Form>
    </Section>
  );
}
