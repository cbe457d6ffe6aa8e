import { useEffect, useId, useRef, type ReactNode } from "react";

interface Props {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

/** A modal that is open while it is rendered. The browser traps the focus and handles Escape. */
export function Dialog({ title, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={onClose}
      className="whitespace-normal card m-auto w-[min(28rem,calc(100vw-2rem))] p-5 text-ink shadow-xl"
    >
      <h2 id={id} className="mb-2 text-lg font-semibold">
        {title}
      </h2>
      <div className="space-y-4 text-sm">{children}</div>
    </dialog>
  );
}
