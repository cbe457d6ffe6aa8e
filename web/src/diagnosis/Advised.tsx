import { splitWarning } from "./causes";
import { Flags } from "./Flags";

/** A fix or a step, with the warning under it if it has failed before. */
export function Advised({ text }: { text: string }) {
  const { bare, warning } = splitWarning(text);
  return (
    <>
      <span className="whitespace-pre-wrap">{bare}</span>
      {warning && <Flags flags={[{ kind: "failed_remedy", message: warning }]} />}
    </>
  );
}
