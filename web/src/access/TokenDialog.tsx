import { useState } from "react";
import { forgetMe, signInAddress, useMe } from "../api/access";
import { setToken, tokenQuestion } from "../api/token";
import { useStore } from "../lib/store";
import { Button, buttonClass } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Checkbox, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { Notice } from "../ui/Notice";
import { Actions } from "../ui/Page";

/** Opens when the server asks who is calling. The requests that it held up then carry on. */
export function TokenDialog() {
  const question = useStore(tokenQuestion);
  const [typed, setTyped] = useState("");
  const [remember, setRemember] = useState(false);
  const hasProvider = useMe().data?.sign_in;
  if (!question) return null;
  return (
    <Dialog title="Sign in" onClose={() => question.close(false)}>
      {hasProvider && (
        <a className={buttonClass({ look: "primary" }, "w-full")} href={signInAddress()}>
          Sign in with your work account
        </a>
      )}
      <Form
        className="space-y-3"
        onSubmit={() => {
          setToken(typed.trim(), { remember });
          setTyped("");
          question.close(true);
          void forgetMe();
        }}
      >
        <p className="text-muted">
          {hasProvider ? "Or enter" : "Enter"} your personal token, or the team's. An admin of this
          server can give you one. If the server is yours, run{" "}
          <code>oncall token create NAME --role admin</code> there.
        </p>
        {question.refused && (
          <Notice tone="bad" role="alert">
            The server refused that token.
          </Notice>
        )}
        <TextField
          label="Token"
          type="password"
          autoComplete="current-password"
          required
          // A browser refuses to send any other character in a header.
          pattern="[ -~]+"
          title="Letters, digits and punctuation in ASCII"
          value={typed}
          onChange={setTyped}
        />
        <Checkbox checked={remember} onChange={setRemember}>
          Remember it on this device
        </Checkbox>
        <Actions>
          <Button type="submit" look={hasProvider ? "plain" : "primary"}>
            Continue
          </Button>
          <Button look="quiet" onClick={() => question.close(false)}>
            Not now
          </Button>
        </Actions>
      </Form>
    </Dialog>
  );
}
