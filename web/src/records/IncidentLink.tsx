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

/** The text in pieces, with each of `wanted` at an odd place. */
export function splitAround(text: string, wanted: string[]): string[] {
  if (!wanted.length) return [text];
  const any = wanted
    .toSorted((a, b) => b.length - a.length)
    .map((piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .join("|");
  return text.split(new RegExp(`(${any})`));
}
