import { lazy, Suspense, useState } from "react";
import { Link } from "react-router";
import { ForRole } from "../access/ForRole";
import type { Incident } from "../api/types";
import { Badge } from "../ui/Badge";
import { Section } from "../ui/Page";
import { Verbatim } from "../ui/Text";
import { asMarkdown } from "./passages";
import { KINDS, reviewPath } from "./terms";

// The parser is a third of the app's size, and the triage page has no use for it.
const Markdown = lazy(() => import("../ui/Markdown"));

const SHOWN_AT_FIRST = 4_000;
const LONGEST_FORMATTED = 100_000;

/** An incident's write-up as formatted text, under the findings that nobody has confirmed. */
export function WriteUp({ incident: { id, narrative, findings } }: { incident: Incident }) {
  const [whole, setWhole] = useState(false);
  if (!narrative) return null;
  const open = findings.filter(({ confirmed }) => !confirmed);
  const cut = whole ? -1 : narrative.indexOf("\n", SHOWN_AT_FIRST);
  const text = cut < 0 ? narrative : narrative.slice(0, cut);
  const review = (
    <ForRole least="responder">
      <Link to={reviewPath(id)} className="link">
        Review it
      </Link>
    </ForRole>
  );
  return (
    <Section title="Write-up" aside={review}>
      {open.length > 0 && (
        <ul aria-label="Unconfirmed findings" className="space-y-2 rounded-lg bg-well p-3 text-sm">
          {open.map(({ kind, quote }) => (
            <li key={kind + quote}>
              <Badge tone={KINDS[kind].tone}>{KINDS[kind].possibly}</Badge> “{quote}”
            </li>
          ))}
        </ul>
      )}
      {text.length > LONGEST_FORMATTED ? (
        <Verbatim label="Write-up" text={text} />
      ) : (
        <Suspense>
          <Markdown text={asMarkdown(text)} />
        </Suspense>
      )}
      {cut >= 0 && (
        <button type="button" className="link min-h-6 text-sm" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </Section>
  );
}
