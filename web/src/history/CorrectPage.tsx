import { Navigate, useNavigate } from "react-router";
import { useCorrect, useIncident } from "../api/incidents";
import type { Schemas } from "../api/types";
import { incidentPath } from "../app/paths";
import { useAddressQuery } from "../lib/query";
import { AuthorField, useAuthor } from "../records/author";
import { changedFields, toForm } from "../records/record";
import { NotSaved, useRecordDraft } from "../records/RecordDraft";
import { RecordFields } from "../records/RecordFields";
import { Button, ButtonLink } from "../ui/Button";
import { Form } from "../ui/Form";
import { Page, StickyActions } from "../ui/Page";
import { Loaded } from "../ui/States";

export function CorrectPage() {
  const id = useAddressQuery().get("id");
  const detail = useIncident(id);
  if (!id) return <Navigate to="/history" replace />;
  return (
    <Page narrow title={`Correct ${id}`} lead="The old text leaves memory. No import sets it back.">
      <Loaded query={detail}>{(found) => <Correction detail={found} />}</Loaded>
    </Page>
  );
}

function Correction({ detail }: { detail: Schemas["IncidentDetail"] }) {
  const { incident, revision } = detail;
  const { id } = incident;
  const navigate = useNavigate();
  const author = useAuthor();
  const draft = useRecordDraft(`correct.${id}`, toForm(incident));
  const save = useCorrect(id, author, () => {
    draft.reset();
    return navigate(incidentPath(id), { replace: true });
  });
  return (
    <Form
      busy={save.isPending}
      onSubmit={() => {
        if (draft.conflicts.length) return;
        save.mutate({
          body: changedFields(draft.stored, draft.value),
          expected_revision: revision,
        });
      }}
    >
      <RecordFields draft={draft} />
      <AuthorField />
      <NotSaved
        draft={draft}
        detail={detail}
        error={save.error}
        sent={save.variables?.expected_revision}
      />
      <StickyActions>
        <Button
          type="submit"
          look="primary"
          disabled={draft.conflicts.length > 0}
          busy={save.isPending}
        >
          Save the correction
        </Button>
        <ButtonLink look="quiet" to={incidentPath(id)} onClick={draft.reset}>
          Discard
        </ButtonLink>
      </StickyActions>
    </Form>
  );
}
