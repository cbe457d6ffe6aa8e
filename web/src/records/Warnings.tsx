import { Notice } from "../ui/Notice";

/** What the server found doubtful in a record, or did to one that existed. */
export function Warnings({ warnings }: { warnings: string[] }) {
  return warnings.map((warning) => (
    <Notice key={warning} tone="warn">
      {warning}
    </Notice>
  ));
}
