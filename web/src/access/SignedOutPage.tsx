import { useSearchParams } from "react-router";
import { signInAddress, useMe } from "../api/access";
import { buttonClass } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";

const WHY = new Map([
  ["refused", "Your account is not in a domain or group that this server lets in."],
  ["failed", "The sign-in was refused, or took too long. The server's log says why."],
  ["unavailable", "The identity provider does not answer. A token still works."],
]);

export function SignedOutPage() {
  const why = WHY.get(useSearchParams()[0].get("why") ?? "");
  const hasProvider = useMe().data?.sign_in;
  return (
    <Page title="You are signed out" narrow>
      {why && (
        <Notice tone="bad" role="alert">
          {why}
        </Notice>
      )}
      <p>
        <a
          className={buttonClass({ look: "primary" })}
          href={hasProvider ? signInAddress("/") : "/history"}
        >
          Sign in
        </a>
      </p>
    </Page>
  );
}
