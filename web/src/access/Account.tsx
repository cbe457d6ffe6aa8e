import { CircleUser } from "lucide-react";
import { useState } from "react";
import { type Role, useMe, useSignOut } from "../api/access";
import { Button, ButtonLink } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/Notice";
import { Actions } from "../ui/Page";
import { ForRole } from "./ForRole";

const MAY: Record<Role, string> = {
  viewer: "You are a viewer: you can read and search.",
  responder: "You are a responder: you can read, diagnose, write and import.",
  admin: "You are an admin: you can also delete, restore and manage tokens.",
};

/** Who is signed in, in the header. Nothing is shown where nobody has to sign in. */
export function Account() {
  const [open, setOpen] = useState(false);
  const caller = useMe().data?.caller;
  const signOut = useSignOut();
  if (!caller || caller.by === "loopback") return null;
  const close = () => setOpen(false);
  return (
    <>
      <Button
        look="quiet"
        small
        icon={CircleUser}
        aria-label="Your account"
        onClick={() => setOpen(true)}
      />
      {open && (
        <Dialog title={caller.name ?? "The team token"} onClose={close}>
          <p>{MAY[caller.role]}</p>
          <ErrorNotice error={signOut.error} />
          <Actions>
            <Button busy={signOut.isPending} onClick={() => signOut.mutate()}>
              Sign out
            </Button>
            <ForRole least="admin">
              <ButtonLink to="/tokens" onClick={close}>
                Tokens
              </ButtonLink>
            </ForRole>
            <Button look="quiet" onClick={close}>
              Close
            </Button>
          </Actions>
        </Dialog>
      )}
    </>
  );
}
