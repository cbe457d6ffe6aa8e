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
  return splitAround(text, ids, "[\\w-]").map((piece, index) =>
    index % 2 ? <IncidentLink key={index} id={piece} /> : piece,
  );
}

/** The text in pieces, with each of `wanted` at an odd place, unless `joined` stands next to it. */
export function splitAround(text: string, wanted: string[], joined = "[]"): string[] {
  if (!wanted.length) return [text];
  const any = wanted
    .toSorted((a, b) => b.length - a.length)
    .map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
  return text.split(new RegExp(`(?<!${joined})(${any})(?!${joined})`));
}
