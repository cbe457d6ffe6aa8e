import type { Recall, Recommendation } from "../api/types";
import { NoHistory } from "../app/NoHistory";
import { count } from "../lib/format";
import { Section } from "../ui/Page";
import { Bullets, Fold } from "../ui/Text";
import { causesOf, nearest } from "./causes";
import { Precedents } from "./Precedents";
import { Source } from "./Source";

/** What follows an answer: other past incidents by title, the notes, and every precedent. */
export function Grounds({ found, answer }: { found: Recall; answer: Recommendation }) {
  const others = nearest(answer, found.precedents);
  // The header and the answer itself already say that there is no model.
  const notes = found.notes.filter((note) => !note.startsWith("No model is set"));
  return (
    <>
      {others.length > 0 && (
        <Section title={causesOf(answer).length ? "Also alike" : "Nearest"}>
          <Bullets
            items={others.map((past) => (
              <Source past={past} />
            ))}
          />
        </Section>
      )}
      {!found.memory_size && <NoHistory />}
      {notes.map((note) => (
        <p key={note} className="text-sm text-muted">
          {note}
        </p>
      ))}
      {found.precedents.length > 0 && (
        <Fold summary={`${count(found.precedents.length, "precedent")} in detail`}>
          <Precedents recall={found} wide />
        </Fold>
      )}
    </>
  );
}
