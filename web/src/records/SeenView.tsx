import type { Seen } from "../api/types";
import { Clamp } from "../ui/Clamp";
import { Part } from "../ui/Page";
import { Bullets, Verbatim } from "../ui/Text";

export function SeenView({ seen }: { seen: Pick<Seen, "description" | "symptoms" | "logs"> }) {
  const { description, symptoms = [], logs } = seen;
  if (!description && !symptoms.length && !logs) {
    return <p className="text-sm text-muted">Only a title was given.</p>;
  }
  return (
    <>
      {description && (
        <Clamp lines="line-clamp-10" className="text-sm leading-relaxed">
          {description}
        </Clamp>
      )}
      {symptoms.length > 0 && (
        <Part title="Symptoms">
          <Bullets items={symptoms} />
        </Part>
      )}
      {logs && (
        <Part title="Logs">
          <Verbatim label="Logs" text={logs} />
        </Part>
      )}
    </>
  );
}
