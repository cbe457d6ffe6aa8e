import type { ComponentProps } from "react";
import { submitOnCtrlEnter } from "../lib/keys";

type Props = Omit<ComponentProps<"form">, "onSubmit"> & { busy?: boolean; onSubmit: () => void };

/** A form that Ctrl+Enter submits from any field, and that is not sent twice at once. */
export function Form({ busy, onSubmit, className = "space-y-4", ...rest }: Props) {
  return (
    <form
      {...rest}
      className={className}
      onKeyDown={submitOnCtrlEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) onSubmit();
      }}
    />
  );
}
