import type { UseQueryResult } from "@tanstack/react-query";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import { ErrorNotice } from "./Notice";

export function Waiting({ children = "Loading…" }: { children?: ReactNode }) {
  return (
    <p role="status" className="flex items-center gap-2 py-3 text-sm text-muted">
      <LoaderCircle aria-hidden className="size-4 shrink-0 motion-safe:animate-spin" />
      {children}
    </p>
  );
}

// Asking again would get the same answer.
const LASTING = [403, 404, 422];

interface LoadedProps<T> {
  query: UseQueryResult<T>;
  waiting?: string;
  children: (data: T) => ReactNode;
}

/** Renders a query's data. What was loaded stays in view when a later refresh fails. */
export function Loaded<T>({ query, waiting, children }: LoadedProps<T>) {
  if (query.data !== undefined) return children(query.data);
  if (query.error) {
    const lasting = query.error instanceof ApiError && LASTING.includes(query.error.status);
    return <ErrorNotice error={query.error} retry={lasting ? undefined : query.refetch} />;
  }
  return <Waiting>{waiting}</Waiting>;
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, children }: EmptyProps) {
  return (
    <div className="rounded-xl border border-dashed border-edge/60 px-5 py-8 text-center">
      <Icon aria-hidden className="mx-auto mb-2 size-6 text-muted" />
      <p className="font-medium">{title}</p>
      <div className="mx-auto mt-1 max-w-md text-sm text-muted">{children}</div>
    </div>
  );
}
