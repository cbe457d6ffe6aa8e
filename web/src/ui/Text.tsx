import { ChevronRight, ExternalLink } from "lucide-react";
import { useState, type ReactNode } from "react";
import { count } from "../lib/format";

/** Text as someone wrote it, line breaks included. */
export function Prose({ children }: { children: ReactNode }) {
  return <p className="text-sm leading-relaxed whitespace-pre-wrap">{children}</p>;
}

export function Bullets({ items }: { items: ReactNode[] }) {
  return (
    <ul className="list-disc space-y-1 pl-5 text-sm marker:text-edge">
      {items.map((item, index) => (
        <li key={index}>{item}</li>
      ))}
    </ul>
  );
}

const LONGEST_UNBROKEN = 28; // characters: a date with its time, which fits any column

/** Short facts on one line. Empty ones are left out. */
export function Facts({ items }: { items: ReactNode[] }) {
  return items.filter(Boolean).map((item, index) => (
    <span key={index}>
      {index > 0 && " · "}
      {typeof item === "string" && item.length <= LONGEST_UNBROKEN ? (
        <span className="whitespace-nowrap">{item}</span>
      ) : (
        item
      )}
    </span>
  ));
}

// Laying out megabytes of text freezes a phone.
const SHOWN_AT_FIRST = 50_000;

/** Exact text in a box that scrolls, by keyboard too. */
export function Verbatim({ label, text }: { label: string; text: string }) {
  const [shown, setShown] = useState(SHOWN_AT_FIRST);
  return (
    <div>
      <Scroller label={label}>{text.slice(0, shown)}</Scroller>
      {text.length > shown && (
        <button type="button" className="link mt-1 text-sm" onClick={() => setShown(shown * 4)}>
          Show more ({count(text.length - shown, "character")} left)
        </button>
      )}
    </div>
  );
}

export function Scroller({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div
      role="group"
      aria-label={label}
      tabIndex={0}
      className="relative max-h-96 overflow-auto rounded-lg bg-well p-3 font-mono text-xs leading-relaxed whitespace-pre-wrap"
    >
      {children}
    </div>
  );
}

/** Folded content, which is not rendered or fetched until it is opened. */
export function Fold({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [opened, setOpened] = useState(false);
  return (
    <details onToggle={() => setOpened(true)} className="[&[open]>summary>svg]:rotate-90">
      <summary className="flex min-h-8 list-none items-center gap-1 rounded text-sm font-medium text-muted hover:text-ink [&::-webkit-details-marker]:hidden">
        <ChevronRight aria-hidden className="size-4 shrink-0" />
        {summary}
      </summary>
      {opened && <div className="mt-2 space-y-3">{children}</div>}
    </details>
  );
}

export function OutsideLink({ href, children }: { href: string; children: ReactNode }) {
  return (
    <a href={href} target="_blank" rel="noopener noreferrer" className="link">
      {children}
      <ExternalLink aria-label="(opens in a new tab)" className="ml-1 inline size-3.5" />
    </a>
  );
}
