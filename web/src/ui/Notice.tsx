import { CircleCheck, Info, TriangleAlert } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { TONES, type Tone } from "./Badge";
import { Button } from "./Button";

const ICONS = {
  neutral: Info,
  accent: Info,
  good: CircleCheck,
  warn: TriangleAlert,
  bad: TriangleAlert,
};

interface Props {
  tone?: Tone;
  title?: string;
  role?: "alert" | "status";
  /** For the outcome of a press whose button is gone or far away. */
  autoFocus?: boolean;
  children?: ReactNode;
}

export function Notice({ tone = "neutral", title, role, autoFocus, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (autoFocus) box.current?.focus();
  }, [autoFocus]);
  const Icon = ICONS[tone];
  return (
    <div
      ref={box}
      role={role}
      tabIndex={autoFocus ? -1 : undefined}
      className={`flex gap-2.5 rounded-lg px-3 py-2.5 text-sm ${TONES[tone]}`}
    >
      <Icon aria-hidden className="mt-0.5 size-4 shrink-0" />
      <div className="min-w-0 flex-1 text-ink">
        {title && <strong className="font-semibold">{title} </strong>}
        {children}
      </div>
    </div>
  );
}

interface ErrorProps extends Pick<Props, "title" | "autoFocus"> {
  error: Error | null;
  retry?: () => unknown;
}

/** Shows a failed request. Shows nothing without one. */
export function ErrorNotice({ error, retry, ...rest }: ErrorProps) {
  if (!error) return null;
  const title = "status" in error && error.status === 0 ? "No reply." : rest.title;
  return (
    <Notice tone="bad" role="alert" {...rest} title={title}>
      {error.message}
      {retry && (
        <div className="mt-2">
          <Button small onClick={() => void retry()}>
            Try again
          </Button>
        </div>
      )}
    </Notice>
  );
}
