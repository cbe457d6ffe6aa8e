import type { ReactNode } from "react";
import type { Failure } from "../api/types";
import { words } from "../lib/format";
import { Notice } from "../ui/Notice";

export function ModelFailure({ failure, children }: { failure: Failure; children?: ReactNode }) {
  const unset = failure.kind === "no_model";
  return (
    <Notice
      tone={unset ? "neutral" : "warn"}
      title={unset ? undefined : `The model gave no answer (${words(failure.kind)}).`}
    >
      {failure.message} {children}
    </Notice>
  );
}
