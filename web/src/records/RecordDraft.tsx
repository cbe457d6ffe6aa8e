import { ApiError } from "../api/client";
import type { Remedy, Schemas } from "../api/types";
import { useDraft, type Draft } from "../lib/draft";
import { fieldLabel } from "../lib/fields";
import { dayAndTime } from "../lib/format";
import { Button } from "../ui/Button";
import { WordDiff } from "../ui/Diff";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions } from "../ui/Page";
import { changedByBoth, combined, conflictingFields, type Bases, type Field } from "./conflicts";
import type { ActionItem, RecordForm } from "./record";
import { ACTION_STATUSES, OUTCOMES } from "./terms";

type Detail = Schemas["IncidentDetail"];

export interface RecordDraft extends Draft<RecordForm> {
  stored: RecordForm;
  bases: Bases;
  conflicts: Field[];
  /** Takes this value, now that its author has seen what the record says. */
  settle: (field: Field, value: RecordForm[Field]) => void;
}

/** A draft over a record that others may change, even between two visits to the page. */
export function useRecordDraft(name: string, stored: RecordForm, exists = true): RecordDraft {
  const draft = useDraft(name, stored);
  const bases = useDraft<Bases>(`${name}.bases`, {});
  const conflicts = exists ? conflictingFields(stored, bases.value, draft.value) : [];
  return {
    ...draft,
    stored,
    bases: bases.value,
    conflicts,
    update(patch) {
      for (const field of Object.keys(patch) as Field[]) {
        const begins = !(field in bases.value) && !conflicts.includes(field);
        if (begins) bases.update({ [field]: stored[field] });
      }
      draft.update(patch);
    },
    settle(field, value) {
      bases.update({ [field]: stored[field] });
      draft.update({ [field]: value });
    },
    reset() {
      bases.reset();
      draft.reset();
    },
  };
}

interface Props {
  draft: RecordDraft;
  detail?: Detail;
  error: Error | null;
  /** The revision that the failed request was made for. */
  sent?: number | null;
}

/** Why a form was not saved, or cannot be yet. */
export function NotSaved({ draft, detail, error, sent }: Props) {
  const last = detail?.revisions.at(-1);
  const overtaken = error instanceof ApiError && error.status === 409 && sent !== last?.number;
  if (!last || !(overtaken || draft.conflicts.length)) {
    return <ErrorNotice autoFocus error={error} title="Not saved." />;
  }
  const who = last.author ? `by ${last.author} on` : "on";
  return (
    <Notice
      tone="warn"
      role="alert"
      autoFocus
      title="Not saved: this record changed while you were editing."
    >
      It was last changed {who} {dayAndTime(last.at)}. What you typed is still here.{" "}
      {draft.conflicts.length ? "Choose what to keep, then save." : "Look it over and save again."}
      {draft.conflicts.map((field) => (
        <Conflict key={field} field={field} draft={draft} />
      ))}
    </Notice>
  );
}

function Conflict({ field, draft }: { field: Field; draft: RecordDraft }) {
  const { stored, bases, value: mine, settle } = draft;
  const both = combined(field, stored, bases, mine);
  const name = fieldLabel(field);
  const disputed =
    field === "remedies" ? changedByBoth(bases.remedies ?? [], stored.remedies, mine.remedies) : [];
  return (
    <div role="group" aria-label={`Conflict in ${name}`} className="card mt-3 space-y-2 p-3">
      <p className="font-medium">{name}, as they changed it</p>
      <WordDiff before={asText(bases[field] ?? mine[field])} after={asText(stored[field])} />
      <p className="font-medium">As you changed it</p>
      <WordDiff before={asText(bases[field] ?? stored[field])} after={asText(mine[field])} />
      {disputed.map(([, { action }]) => (
        <p key={action}>
          You both changed “{action}”. It stays one remedy; an outcome that you set counts.
        </p>
      ))}
      <Actions>
        {both !== undefined && (
          <Button small look="primary" onClick={() => settle(field, both)}>
            Keep both
          </Button>
        )}
        <Button small onClick={() => settle(field, mine[field])}>
          Keep only mine
        </Button>
        <Button small onClick={() => settle(field, stored[field])}>
          Keep only theirs
        </Button>
      </Actions>
    </div>
  );
}

const asText = (value: RecordForm[Field]) =>
  typeof value === "string" ? value.slice(0, 20_000) : value.map(asLine).filter(Boolean).join("\n");

function asLine(item: Remedy | ActionItem) {
  const [state, text, ...details] =
    "action" in item
      ? [OUTCOMES[item.outcome].label, item.action, item.note]
      : [ACTION_STATUSES[item.status], item.text, item.owner, item.url];
  return text.trim() && [`${state}: ${text}`, ...details].filter(Boolean).join(" · ");
}
