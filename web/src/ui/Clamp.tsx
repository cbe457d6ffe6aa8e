import { useEffect, useRef, useState, type ReactNode } from "react";

interface Props {
  /** Tailwind's line-clamp classes, which may differ by screen width. */
  lines: string;
  className?: string;
  children: ReactNode;
}

/** Text cut to a few lines, with a button for the rest when there is any. */
export function Clamp({ lines, className = "", children }: Props) {
  const text = useRef<HTMLParagraphElement>(null);
  const [cut, setCut] = useState(false);
  const [whole, setWhole] = useState(false);
  useEffect(() => {
    const element = text.current!;
    const observer = new ResizeObserver(() =>
      setCut(element.scrollHeight > element.clientHeight + 1),
    );
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return (
    <div className="min-w-0">
      <p ref={text} className={`whitespace-pre-wrap ${className} ${whole ? "" : lines}`}>
        {children}
      </p>
      {(cut || whole) && (
        <button
          type="button"
          aria-expanded={whole}
          className="link min-h-6 text-sm"
          onClick={() => setWhole(!whole)}
        >
          {whole ? "Show less" : "Show all"}
        </button>
      )}
    </div>
  );
}
