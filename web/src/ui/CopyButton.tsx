import { Check, Copy, type LucideIcon } from "lucide-react";
import { useState } from "react";
import { copy } from "../lib/clipboard";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { TextArea } from "./Field";

interface Props {
  label: string;
  text: () => string;
  icon?: LucideIcon;
  small?: boolean;
}

export function CopyButton({ label, text, icon = Copy, small }: Props) {
  const [state, setState] = useState<"ready" | "copied" | "refused">("ready");

  async function press() {
    const copied = await copy(text());
    setState(copied ? "copied" : "refused");
    if (copied) setTimeout(() => setState("ready"), 2000);
  }

  return (
    <>
      <Button small={small} icon={state === "copied" ? Check : icon} onClick={() => void press()}>
        {label}
      </Button>
      <span role="status" className="sr-only">
        {state === "copied" && "Copied"}
      </span>
      {state === "refused" && (
        <Dialog title="The browser refused to copy" onClose={() => setState("ready")}>
          <TextArea
            label="Copy it from here"
            readOnly
            rows={8}
            value={text()}
            onChange={() => {}}
            onFocus={(event) => event.target.select()}
          />
          <Button onClick={() => setState("ready")}>Close</Button>
        </Dialog>
      )}
    </>
  );
}
