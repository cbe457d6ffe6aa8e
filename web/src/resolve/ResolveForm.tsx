import { Plus } from "lucide-react";
import { Link } from "react-router";
import { useResolutionPreview, useResolve } from "../api/incidents";
import type { Live } from "../api/live";
import type { Analysis, Comparison, Schemas } from "../api/types";
import { correctionPath, incidentPath, livePath } from "../app/paths";
import { bareFix } from "../diagnosis/causes";
import { IncidentActionItems } from "../insights/ActionItems";
import { useDraft } from "../lib/draft";
import { AuthorField, useAuthor } from "../records/author";
import { changedFields, filled, fromForm, newRemedy, toForm } from "../records/record";
import { NotSaved, useRecordDraft } from "../records/RecordDraft";
import { IncidentLink } from "../records/IncidentLink";
import { Warnings } from "../records/Warnings";
import { RecordFields } from "../records/RecordFields";
import { Button, ButtonLink } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Form } from "../ui/Form";
import { Notice } from "../ui/Notice";
import { Actions, Section, StickyActions } from "../ui/Page";
import { Bullets, Verbatim } from "../ui/Text";
import { Relevance } from "./Relevance";

interface Props {
  name: string;
  saved?: Analysis | Comparison;
  detail?: Schemas["IncidentDetail"];
  /** The incident's timeline, while it is open. */
  live?: Live;
}

export function ResolveForm({ name, saved, detail, live }: Props) {
  const author = useAuthor();
  const began = saved && { ...saved.seen, occurred_at: saved.seen.occurred_at ?? saved.created_at };
  const initial = toForm(detail?.incident ?? began);
  const remedies = initial.remedies.length ? initial.remedies : [newRemedy()];
  const proposed = live
    ? toForm({ ...detail?.incident, resolved_at: live.resolution.resolved_at })
    : initial;
  const draft = useRecordDraft(`resolve.${name}`, { ...proposed, remedies }, Boolean(detail));
  const relevance = useDraft(`marks.${name}`, { relevant: {} });

  function resolving() {
    const body = detail
      ? { id: detail.incident.id, ...changedFields(initial, draft.value) }
      : fromForm(draft.value);
    const { relevant } = relevance.value;
    const feedback =
      saved && Object.keys(relevant).length ? { seen: saved.seen, relevant } : undefined;
    const query = {
      author,
      diagnosis_id: saved?.id,
      expected_revision: detail?.revision,
      overwrite: detail && true,
    };
    return { body, query, feedback };
  }
  const preview = useResolutionPreview();
  const save = useResolve(() => {
    draft.reset();
    relevance.reset();
    preview.reset();
  });

  if (save.data) return <Saved resolution={save.data} onAnother={name ? undefined : save.reset} />;
  const known = detail?.incident.status === "resolved" ? detail.incident.id : saved?.resolved_as;
  const already = known && <AlreadyResolved id={known} />;
  if (already && !detail && !draft.dirty) return already;
  const failed = save.error ? save : preview;
  function showPreview() {
    save.reset();
    if (!draft.conflicts.length) preview.mutate(resolving());
  }
  function confirm() {
    // What is saved is what was previewed, and a refusal is shown where it can be put right.
    if (preview.variables) save.mutate(preview.variables, { onError: preview.reset });
  }
  const answer =
    saved &&
    (saved.kind === "analysis" ? (saved.fallback ?? saved.recommendation) : saved.with_memory);
  // Without a model, the advice is a precedent's own words wrapped in a citation.
  const source = saved?.precedents.find(({ id }) => id === answer?.citations[0]);
  const byModel = answer?.answered_by === "model";
  const cause = byModel ? answer.likely_root_cause : source?.root_cause;
  const fix = byModel
    ? bareFix(answer)
    : source?.remedies.find(({ outcome }) => outcome === "WORKED")?.action;
  const offers = {
    cause: cause && !draft.value.root_cause && (
      <Offer
        label="Use the suggested cause"
        text={cause}
        onTake={() => draft.update({ root_cause: cause })}
      />
    ),
    remedies: fix && !draft.value.remedies.some(({ action }) => action === fix) && (
      <Offer
        label="Add the suggested fix"
        text={fix}
        onTake={() => draft.update({ remedies: [...filled(draft.value.remedies), newRemedy(fix)] })}
      />
    ),
  };
  return (
    <>
      {already}
      <Form busy={preview.isPending} onSubmit={showPreview}>
        <RecordFields draft={draft} offers={offers} />
        {live && <Notes live={live} />}
        {saved && (
          <Relevance
            precedents={saved.precedents}
            marks={relevance.value.relevant}
            onChange={(relevant) => relevance.update({ relevant })}
          />
        )}
        <AuthorField />
        <NotSaved
          draft={draft}
          detail={detail}
          error={failed.error}
          sent={failed.variables?.query.expected_revision}
        />
        <StickyActions>
          <Button
            type="submit"
            look="primary"
            disabled={draft.conflicts.length > 0}
            busy={preview.isPending}
          >
            Preview
          </Button>
          <p className="text-sm text-muted">You save it in the next step.</p>
        </StickyActions>
      </Form>
      {source?.undone && <IncidentActionItems id={source.id} title="Promised last time" />}
      {preview.data && (
        <Dialog title="Exactly this will be remembered" onClose={preview.reset}>
          <Verbatim label="Text to be remembered" text={preview.data.retained} />
          <Warnings warnings={preview.data.warnings} />
          <Actions>
            <Button look="primary" busy={save.isPending} onClick={confirm}>
              Save to memory
            </Button>
            <Button onClick={preview.reset}>Keep editing</Button>
          </Actions>
        </Dialog>
      )}
    </>
  );
}

function Notes({ live }: { live: Live }) {
  const notes = live.timeline.filter(({ kind, text }) => kind === "note" && text);
  if (!notes.length) return null;
  return (
    <Section title="Notes" aside="Added to the write-up, with any that come later">
      <Bullets items={notes.map(({ text }) => text)} />
    </Section>
  );
}

function AlreadyResolved({ id }: { id: string }) {
  return (
    <Notice role="status" title="This is already resolved.">
      It is remembered as <IncidentLink id={id} />. To add to it or change it,{" "}
      <Link to={correctionPath(id)} className="link">
        correct the record
      </Link>
      .
    </Notice>
  );
}

function Offer({ label, text, onTake }: { label: string; text: string; onTake: () => void }) {
  return (
    <div className="space-y-2 rounded-lg bg-well p-3 text-sm">
      <p className="line-clamp-3 text-muted">{text}</p>
      <Button small icon={Plus} onClick={onTake}>
        {label}
      </Button>
    </div>
  );
}

function Saved(props: { resolution: Schemas["Resolution"]; onAnother?: () => void }) {
  const { id, indexed, retained, warnings } = props.resolution;
  return (
    <>
      <Notice tone="good" role="status" autoFocus title={`Remembered as ${id}.`}>
        {indexed
          ? "The next diagnosis can cite it."
          : "It is found by keyword now, and Hindsight gets it when it is back."}
      </Notice>
      <Warnings warnings={warnings} />
      <Verbatim label="Text that was remembered" text={retained} />
      <IncidentActionItems id={id} />
      <Actions>
        <ButtonLink to={incidentPath(id)}>Open the record</ButtonLink>
        <ButtonLink to={livePath(id)}>Draft the postmortem</ButtonLink>
        {props.onAnother && <Button onClick={props.onAnother}>Record another</Button>}
      </Actions>
    </>
  );
}
