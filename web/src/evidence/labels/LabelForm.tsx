import { useRef } from "react";
import type { Schemas } from "../../api/types";
import { useDraft } from "../../lib/draft";
import { day, lines } from "../../lib/format";
import { useShortcuts } from "../../lib/keys";
import { IncidentLink } from "../../records/IncidentLink";
import { SeenView } from "../../records/SeenView";
import { Button } from "../../ui/Button";
import { Checkbox, TextArea, TextField } from "../../ui/Field";
import { Form } from "../../ui/Form";
import { KeyedOption } from "../../ui/KeyedOption";
import { Notice } from "../../ui/Notice";
import { Actions, Columns, Part, Section } from "../../ui/Page";
import { Facts, Fold, Prose } from "../../ui/Text";

interface Props {
  task: Schemas["LabelTask"];
  categories: string[];
  busy: boolean;
  onSave: (label: Schemas["IncidentLabel"]) => Promise<unknown>;
  onSkip: () => void;
  onBack?: () => void;
}

const PROPOSAL_KEYS = "abc";

export function LabelForm({ task, categories, busy, onSave, onSkip, onBack }: Props) {
  const { incident, needs, proposals } = task;
  const form = useRef<HTMLFormElement>(null);
  const otherCategory = useRef<HTMLInputElement>(null);
  const { value, update, reset } = useDraft(`label.${incident.id}`, {
    title: incident.title,
    description: incident.description,
    symptoms: incident.symptoms.join("\n"),
    confirmed: false,
    category: "",
    duplicate_of: "",
    first_occurrence: false,
  });
  const offered = needs.includes("category") ? categories.slice(0, 9) : [];
  const repeats = (duplicate_of: string) => () =>
    update({ duplicate_of, first_occurrence: !duplicate_of });

  useShortcuts({
    ...Object.fromEntries(offered.map((category, at) => [at + 1, () => update({ category })])),
    ...Object.fromEntries(proposals.map(({ id }, at) => [PROPOSAL_KEYS.charAt(at), repeats(id)])),
    f: proposals.length ? repeats("") : undefined,
    o: () => otherCategory.current?.focus(),
    y: () => needs.includes("symptoms") && update({ confirmed: !value.confirmed }),
    s: () => form.current?.requestSubmit(),
    ArrowRight: onSkip,
    ArrowLeft: onBack,
  });

  function save() {
    const { title, description, symptoms, confirmed, ...answers } = value;
    // Only what was edited is sent, so that a colleague's later wording stays.
    const seen = {
      title: title === incident.title ? undefined : title,
      description: description === incident.description ? undefined : description,
      symptoms: symptoms === incident.symptoms.join("\n") ? undefined : lines(symptoms),
      confirm_symptoms: confirmed,
    };
    const label = { id: incident.id, ...answers, ...(needs.includes("symptoms") && seen) };
    // The page shows a failure.
    onSave(label).then(reset, () => {});
  }

  const questions = (
    <>
      {needs.includes("category") && (
        <Section title="What kind of cause?">
          <div className="flex flex-wrap gap-1.5">
            {offered.map((category, at) => (
              <KeyedOption
                key={category}
                shortcut={String(at + 1)}
                chosen={value.category === category}
                onClick={() => update({ category })}
              >
                {category}
              </KeyedOption>
            ))}
          </div>
          <TextField
            ref={otherCategory}
            label="Category"
            hint="Press O to type one, then Enter to save."
            suggestions={categories}
            value={value.category}
            onChange={(category) => update({ category })}
          />
        </Section>
      )}
      {proposals.length > 0 && (
        <Section title="The same problem as an earlier one?">
          <div className="grid gap-1.5">
            {proposals.map((proposal, at) => (
              <KeyedOption
                key={proposal.id}
                shortcut={PROPOSAL_KEYS.charAt(at)}
                chosen={value.duplicate_of === proposal.id}
                onClick={repeats(proposal.id)}
              >
                <span className="font-medium">{proposal.title}</span>
                <span className="block text-xs text-muted">
                  <Facts items={[proposal.service, day(proposal.occurred_at), proposal.cause]} />
                </span>
              </KeyedOption>
            ))}
            <KeyedOption shortcut="f" chosen={value.first_occurrence} onClick={repeats("")}>
              No, this is the first
            </KeyedOption>
          </div>
        </Section>
      )}
      <Actions>
        <Button type="submit" look="primary" busy={busy}>
          Save <kbd>S</kbd>
        </Button>
        <Button onClick={onSkip}>
          Skip <kbd>→</kbd>
        </Button>
        <Button disabled={!onBack} onClick={onBack}>
          Back <kbd>←</kbd>
        </Button>
      </Actions>
    </>
  );

  return (
    <Form ref={form} busy={busy} onSubmit={save}>
      <Columns side={questions}>
        <Section title={incident.title} aside={<IncidentLink id={incident.id} />}>
          <Part title="What it turned out to be">
            <Prose>{task.cause || "No cause is recorded."}</Prose>
            {incident.narrative && (
              <Fold summary="The write-up">
                <Prose>{incident.narrative}</Prose>
              </Fold>
            )}
          </Part>
          {needs.includes("symptoms") ? (
            <>
              <Notice tone="warn">
                {task.giveaway ?? "This was written afterwards."} Rewrite it to say only what
                whoever was paged could see.
              </Notice>
              <TextField
                label="Title"
                required
                value={value.title}
                onChange={(title) => update({ title })}
              />
              <TextArea
                label="Description"
                rows={5}
                value={value.description}
                onChange={(description) => update({ description })}
              />
              <TextArea
                label="Symptoms"
                value={value.symptoms}
                onChange={(symptoms) => update({ symptoms })}
              />
              <Checkbox checked={value.confirmed} onChange={(confirmed) => update({ confirmed })}>
                This says only what was seen <kbd>Y</kbd>
              </Checkbox>
            </>
          ) : (
            <>
              <h3 className="eyebrow mb-1 text-muted">What was seen</h3>
              <SeenView seen={incident} />
            </>
          )}
        </Section>
      </Columns>
    </Form>
  );
}
