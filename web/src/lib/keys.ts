import { useEffect, useEffectEvent, type KeyboardEvent as ReactKeyboardEvent } from "react";

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio]), dialog *";

/**
 * Single-key shortcuts, by `event.key` in either case. They rest while someone types or a dialog is open.
 * Only the `repeating` keys act again while they are held down.
 */
export function useShortcuts(
  actions: Record<string, (() => void) | undefined>,
  repeating: string[] = [],
) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (event.repeat && !repeating.includes(key)) return;
    if (event.target instanceof Element && event.target.matches(TYPING)) return;
    const action = actions[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    document.addEventListener("keydown", listener);
    return () => document.removeEventListener("keydown", listener);
  }, []);
}

/** Lets Ctrl+Enter or Cmd+Enter submit a form from any of its fields. */
export function submitOnCtrlEnter(event: ReactKeyboardEvent<HTMLFormElement>) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
