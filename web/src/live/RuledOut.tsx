import { Undo2 } from "lucide-react";
import { useMay } from "../api/access";
import { useReconsider, type Live } from "../api/live";
import { useAuthor } from "../records/author";
import { Button } from "../ui/Button";
import { Clamp } from "../ui/Clamp";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";

/** The causes that people have ruled out, each with a way back. */
export function RuledOut({ live: { incident, ruled_out } }: { live: Live }) {
  const reconsider = useReconsider(incident.id, useAuthor());
  const responder = useMay("responder");
  if (!ruled_out.length) return null;
  return (
    <Section title="Ruled out">
      <ul className="space-y-2 text-sm">
        {ruled_out.map(({ key, cause }) => (
          <li key={key} className="flex items-start justify-between gap-3">
            <Clamp lines="line-clamp-2">{cause}</Clamp>
            {responder && (
              <Button small icon={Undo2} onClick={() => reconsider.mutate(key)}>
                Reconsider
              </Button>
            )}
          </li>
        ))}
      </ul>
      <ErrorNotice error={reconsider.error} />
    </Section>
  );
}
