import { useEffect, useId, useRef, type ReactNode } from "react";

interface PageProps {
  title: string;
  lead?: ReactNode;
  actions?: ReactNode;
  /** For a title that someone typed: it may be long, and what follows matters more. */
  compact?: boolean;
  narrow?: boolean;
  children: ReactNode;
}

export function Page({ title, lead, actions, compact, narrow, children }: PageProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  // The control that led here is gone. Carry on from the top, unless a field took the focus.
  useEffect(() => {
    if (document.activeElement === document.body) heading.current?.focus({ preventScroll: true });
  }, []);
  const size = compact ? "line-clamp-2 text-base leading-snug sm:text-2xl" : "text-xl sm:text-2xl";
  return (
    <div className={`mx-auto ${narrow ? "max-w-3xl" : ""}`}>
      <title>{`${title} · OnCall Memory`}</title>
      <div className="mb-3 flex flex-wrap items-end justify-between gap-x-6 gap-y-3 sm:mb-5">
        <div className="min-w-0 flex-1 basis-64">
          <h1 ref={heading} tabIndex={-1} className={`font-semibold tracking-tight ${size}`}>
            {title}
          </h1>
          {lead && <div className="mt-0.5 text-sm text-muted sm:mt-1">{lead}</div>}
        </div>
        {actions}
      </div>
      <div className="space-y-4 sm:space-y-5">{children}</div>
    </div>
  );
}

interface SectionProps {
  title: string;
  aside?: ReactNode;
  /** Without the card, for a section whose children are cards. */
  bare?: boolean;
  children: ReactNode;
}

export function Section({ title, aside, bare, children }: SectionProps) {
  const id = useId();
  return (
    <section aria-labelledby={id} className={bare ? "min-w-0" : "card p-4 sm:p-5"}>
      <div className="mb-3 flex flex-wrap items-center justify-between gap-x-4 gap-y-1">
        <h2 id={id} className="font-semibold">
          {title}
        </h2>
        {aside && <div className="text-sm text-muted">{aside}</div>}
      </div>
      <div className="space-y-3">{children}</div>
    </section>
  );
}

/** A labelled piece of a section. */
export function Part({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="min-w-0">
      <h3 className="eyebrow mb-1 text-muted">{title}</h3>
      {children}
    </div>
  );
}

/** A wide column and a narrow one, stacked on a phone. */
export function Columns({ children, side }: { children: ReactNode; side: ReactNode }) {
  return (
    <div className="grid items-start gap-5 lg:grid-cols-[minmax(0,3fr)_minmax(0,2fr)]">
      <div className="min-w-0 space-y-4">{children}</div>
      <div className="min-w-0 space-y-4">{side}</div>
    </div>
  );
}

/** The actions of a long form. They stay in view, above the phone's tab bar. */
export function StickyActions({ children, inCard }: { children: ReactNode; inCard?: boolean }) {
  return (
    <div
      className={`sticky bottom-13 z-5 -mx-1 border-t px-1 py-2 md:bottom-0 ${inCard ? "bg-card" : "bg-page"}`}
    >
      <Actions>{children}</Actions>
    </div>
  );
}

export function Actions({ children }: { children: ReactNode }) {
  return <div className="flex flex-wrap items-center gap-2">{children}</div>;
}
