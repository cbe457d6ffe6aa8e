import type { UseMutationResult } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { ForRole } from "../access/ForRole";
import { Button } from "./Button";
import { Dialog } from "./Dialog";
import { ErrorNotice } from "./Notice";
import { Actions } from "./Page";

interface Props {
  question: string;
  erasing: UseMutationResult<unknown, Error, void>;
  children?: ReactNode;
}

/** Asks first, since nothing brings back what it deletes. */
export function DeleteButton({ question, erasing, children }: Props) {
  const [asking, setAsking] = useState(false);
  return (
    <ForRole least="admin">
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
    </ForRole>
  );
}
