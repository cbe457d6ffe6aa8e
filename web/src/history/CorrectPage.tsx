import { Navigate, useNavigate } from "react-router";
import { useCorrect, useIncident } from "../api/incidents";
import type { Incident } from "../api/types";
import { incidentPath } from "../app/paths";
import { useDraft } from "../lib/draft";
import { useAddressQuery } from "../lib/query";
import { AuthorField, useAuthor } from "../records/author";
import { changedFields, toForm } from "../records/record";
import { RecordFields } from "../records/RecordFields";
import { Button, ButtonLink } from "../ui/Button";
import { Form } from "../ui/Form";
import { ErrorNotice } from "../ui/Notice";
import { Actions, Page } from "../ui/Page";
import { Loaded } from "../ui/States";

export function CorrectPage() {
  const id = useAddressQuery().get("id");
  const detail = useIncident(id);
  if (!id) return <Navigate to="/history" replace />;
  return (
    <Page narrow title={`Correct ${id}`} lead="The old text leaves memory. No import sets it back.">
      <Loaded query={detail}>{({ incident }) => <Correction incident={incident} />}</Loaded>
    </Page>
  );
}

function Correction({ incident }: { incident: Incident }) {
  const { id } = incident;
  const navigate = useNavigate();
  const author = useAuthor();
  const draft = useDraft(`correct.${id}`, toForm(incident));
  const save = useCorrect(id, author, () => {
    draft.reset();
    return navigate(incidentPath(id), { replace: true });
  });
  return (
    <Form
      busy={save.isPending}
      onSubmit={() => save.mutate(changedFields(toForm(incident), draft.value))}
    >
      <RecordFields draft={draft} />
      <AuthorField />
      <ErrorNotice error={save.error} title="Not saved." />
      <Actions>
        <Button type="submit" look="primary" busy={save.isPending}>
          Save the correction
        </Button>
        <ButtonLink look="quiet" to={incidentPath(id)} onClick={draft.reset}>
          Discard
        </ButtonLink>
      </Actions>
    </Form>
  );
}
