import { useState } from "react";
import { useQuestion } from "../api/live";
import type { Schemas } from "../api/types";
import { day, webAddress } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Facts, OutsideLink } from "../ui/Text";

/** With no incident's `id`, questions are about the whole history. */
export function Ask({ id }: { id?: string }) {
  const [question, setQuestion] = useState("");
  const asking = useQuestion(id);
  return (
    <Section title="Ask the history">
      <Form
        className="flex items-end gap-2"
        busy={asking.isPending}
        onSubmit={() => asking.mutate(question)}
      >
        <TextField
          label="Question"
          className="flex-1"
          required
          placeholder={id ? "What fixed it last time?" : "Which action items are not done?"}
          value={question}
          onChange={setQuestion}
        />
        <Button type="submit" busy={asking.isPending}>
          Ask
        </Button>
      </Form>
      <ErrorNotice error={asking.error} title="No answer." />
      <div role="status" className="space-y-3 empty:hidden">
        {asking.data && <Answer {...asking.data} ofIncident={Boolean(id)} />}
      </div>
    </Section>
  );
}

function Answer(props: Schemas["HistoryAnswer"] & { ofIncident: boolean }) {
  const { answer, sources, answered_by, error, notes, ofIncident } = props;
  const onlyPassages = answered_by === "passages" && sources.length > 0;
  return (
    <>
      <p className={onlyPassages ? "text-sm text-muted" : "font-medium"}>
        {onlyPassages ? "The closest passages:" : answer}
      </p>
      {sources.map((source, index) => {
        const original = webAddress(source.source_url);
        const facts = [
          <IncidentLink id={source.incident_id}>{source.title}</IncidentLink>,
          source.service,
          day(source.occurred_at),
          source.where,
          ofIncident && !source.like_this && "Not a precedent of this incident",
          original && <OutsideLink href={original}>Original</OutsideLink>,
        ];
        return (
          <figure key={index} className="border-l-2 border-accent pl-3">
            <blockquote className="text-sm whitespace-pre-wrap">{source.quote}</blockquote>
            <figcaption className="text-xs leading-5 text-muted">
              <Facts items={facts} />
            </figcaption>
          </figure>
        );
      })}
      {notes.length > 0 && <Notice>{[error?.message, ...notes].filter(Boolean).join(" ")}</Notice>}
    </>
  );
}
