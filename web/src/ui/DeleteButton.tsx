import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { ErrorNotice } from "./Notice";
import { Actions } from "./Page";

interface Props {
  question: string;
  erase: () => Promise<unknown>;
  onErased: () => unknown;
  children?: ReactNode;
}

/** Asks first, since nothing brings back what it deletes. */
export function DeleteButton({ question, erase, onErased, children }: Props) {
  const [asking, setAsking] = useState(false);
  const erasing = useMutation({ mutationFn: erase, onSuccess: onErased });
  return (
    <>
      <Button look="danger" onClick={() => setAsking(true)}>
        Delete
      </Button>
      {asking && (
        <Dialog title={question} onClose={() => setAsking(false)}>
          {children}
          <ErrorNotice error={erasing.error} />
          <Actions>
            <Button onClick={() => setAsking(false)}>Keep it</Button>
            <Button look="danger" busy={erasing.isPending} onClick={() => erasing.mutate()}>
              Delete for good
            </Button>
          </Actions>
        </Dialog>
      )}
    </>
  );
}
