import { useRouteError } from "react-router";
import { Button, ButtonLink } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";

export function NotFound() {
  return (
    <Page narrow title="There is no such page" lead="Check the address, or start again.">
      <ButtonLink to="/">Go to triage</ButtonLink>
    </Page>
  );
}

export function Crashed() {
  const error = useRouteError();
  return (
    <Page narrow title="This page could not be shown" lead="What you typed is kept in this tab.">
      <Notice tone="bad" role="alert">
        {error instanceof Error ? error.message : "The cause is unknown."}
      </Notice>
      <Button onClick={() => location.reload()}>Reload</Button>
    </Page>
  );
}
