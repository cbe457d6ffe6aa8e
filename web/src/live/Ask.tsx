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

export function Ask({ id }: { id: string }) {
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
          placeholder="What fixed it last time?"
          value={question}
          onChange={setQuestion}
        />
        <Button type="submit" busy={asking.isPending}>
          Ask
        </Button>
      </Form>
      <ErrorNotice error={asking.error} title="No answer." />
      <div role="status" className="space-y-3 empty:hidden">
        {asking.data && <Answer {...asking.data} />}
      </div>
    </Section>
  );
}

function Answer({ answer, sources, answered_by, error, notes }: Schemas["HistoryAnswer"]) {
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
          !source.like_this && "Not a precedent of this incident",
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
