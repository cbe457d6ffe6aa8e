import { useState } from "react";
import { setToken, tokenQuestion } from "../api/token";
import { useStore } from "../lib/store";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Checkbox, TextField } from "../ui/Field";
import { Form } from "../ui/Form";
import { Notice } from "../ui/Notice";
import { Actions } from "../ui/Page";

/** Opens when the server asks for its token. The requests that it held up then carry on. */
export function TokenDialog() {
  const question = useStore(tokenQuestion);
  const [typed, setTyped] = useState("");
  const [remember, setRemember] = useState(false);
  if (!question) return null;
  return (
    <Dialog title="This server needs its token" onClose={() => question.close(false)}>
      <Form
        className="space-y-3"
        onSubmit={() => {
          setToken(typed.trim(), { remember });
          setTyped("");
          question.close(true);
        }}
      >
        <p className="text-muted">
          It is the value of <code>ONCALL_TOKEN</code> where the server runs.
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
          <Button type="submit" look="primary">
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
