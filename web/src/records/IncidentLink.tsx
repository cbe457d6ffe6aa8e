import type { ReactNode } from "react";
import { Link } from "react-router";
import { incidentPath } from "../app/paths";

/** A link to an incident's record, named by its id unless given a name. */
export function IncidentLink({ id, children }: { id: string; children?: ReactNode }) {
  return (
    <Link to={incidentPath(id)} className="link">
      {children ?? id}
    </Link>
  );
}

/** Text in which each mention of one of `ids` links to that incident. */
export function WithCitations({ text, ids }: { text: string; ids: string[] }) {
  if (!ids.length) return text;
  const anyId = ids
    .toSorted((a, b) => b.length - a.length)
    .map((id) => id.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
  // Splitting on a captured pattern puts the matches at the odd places.
  return text
    .split(new RegExp(`(?<![\\w-])(${anyId})(?![\\w-])`))
    .map((piece, index) => (index % 2 ? <IncidentLink key={index} id={piece} /> : piece));
}
