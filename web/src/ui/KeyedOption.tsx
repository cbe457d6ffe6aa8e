import type { ReactNode } from "react";

interface Props {
  shortcut: string;
  chosen: boolean;
  onClick: () => void;
  children: ReactNode;
}

/** An answer that shows the key that picks it. */
export function KeyedOption({ shortcut, chosen, onClick, children }: Props) {
  return (
    <button
      type="button"
      aria-pressed={chosen}
      aria-keyshortcuts={shortcut}
      onClick={onClick}
      className="flex items-baseline gap-2 rounded-lg border px-2.5 py-2 text-left text-sm hover:bg-well aria-pressed:border-accent aria-pressed:bg-accent-soft"
    >
      <kbd aria-hidden className="shrink-0 uppercase">
        {shortcut}
      </kbd>
      <span className="min-w-0">{children}</span>
    </button>
  );
}
